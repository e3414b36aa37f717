"""GSim (Shah et al. 2018), with its acts mapped to the universal tags of Yavuz et al. 2020."""

import json
from collections.abc import Iterator
from itertools import accumulate

from dialsweep.core.dialogue import ABSENT, Dialogue, Json, Slot, Speaker, Turn
from dialsweep.readers.corpora import one_of
from dialsweep.readers.corpora.download import fetch
from dialsweep.readers.values import distinct

UPSTREAM = "google-research-datasets/simulated-dialogue/9c5752ffa60d00c58efe52ce2ec6a29f2c2bb47b"
PARTS = [f"sim-{domain}/{split}" for domain in "MR" for split in ("train", "dev", "test")]

# A reconstruction: the paper does not print its mapping. GOOD_BYE and OTHER have no tag.
TAGS: dict[Speaker, dict[str, str]] = {
    "user": {
        "AFFIRM": "affirm",
        "CANT_UNDERSTAND": "repeat",
        "GREETING": "user-hi",
        "INFORM": "inform",
        "NEGATE": "user-negate",
        "REQUEST_ALTS": "reqalts",
        "THANK_YOU": "thank-you",
    },
    "system": {
        "CONFIRM": "sys-expl-confirm",
        "NEGATE": "sys-negate",
        "NOTIFY_FAILURE": "sys-notify-failure",
        "NOTIFY_SUCCESS": "sys-notify-success",
        "OFFER": "sys-offer",
        "REQUEST": "request",
        "SELECT": "sys-offer",
    },
}


def read(part: str) -> Iterator[Dialogue]:
    file = f"{one_of('gsim', part, PARTS)}.json"
    for dialogue in json.loads(fetch(f"gsim/{file}", f"{UPSTREAM}/{file}").read_bytes()):
        yield Dialogue(dialogue["dialogue_id"], tuple(_turns(dialogue["turns"])))


def _turns(exchanges: list[Json]) -> Iterator[Turn]:
    for index, exchange in enumerate(exchanges):
        if "system_utterance" in exchange:
            yield _turn(exchange, "system", [])
        # The opening turn states an intent, and the corpus marks it INFORM only now and then.
        yield _turn(exchange, "user", [] if index else ["inform"])


def _turn(exchange: Json, speaker: Speaker, implied: list[str]) -> Turn:
    utterance, tags = exchange[f"{speaker}_utterance"], TAGS[speaker]
    acts = [tags[act["type"]] for act in exchange.get(f"{speaker}_acts", []) if act["type"] in tags]
    return Turn(speaker, utterance["text"], distinct(acts + implied), tuple(_slots(utterance)))


def _slots(utterance: Json) -> Iterator[Slot]:
    # Spans count tokens, and the text is the tokens joined by spaces.
    starts = [0, *accumulate(len(token) + 1 for token in utterance["tokens"])]
    for slot in utterance["slots"]:
        first, after = slot["start"], slot["exclusive_end"]
        if 0 <= first < after < len(starts):
            yield Slot(slot["slot"], starts[first], starts[after] - 1)
        else:
            yield Slot(slot["slot"], ABSENT, ABSENT)
