"""MultiDoGO (Peskov et al. 2019): the customer's turns, with intents and a tag for each word."""

import csv
from collections.abc import Iterator
from itertools import groupby

from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.readers.corpora import one_of
from dialsweep.readers.corpora.download import fetch
from dialsweep.readers.tags import tagged_slots, word_spans
from dialsweep.readers.values import distinct

UPSTREAM = (
    "awslabs/multi-domain-goal-oriented-dialogues-dataset/baa30639c4b271f394b81443c842193407cdf26d"
    "/data/paper_splits/splits_annotated_at_turn_level"
)
DOMAINS = ("airline", "fastfood", "finance", "insurance", "media", "software")
PARTS = [f"{domain}/{split}" for domain in DOMAINS for split in ("train", "dev", "test")]


def read(part: str) -> Iterator[Dialogue]:
    name = f"{one_of('multidogo', part, PARTS)}.tsv"
    with fetch(f"multidogo/{name}", f"{UPSTREAM}/{name}").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t")
        for dialogue, turns in groupby(rows, key=lambda row: row["conversationId"]):
            yield Dialogue(dialogue, tuple(map(_turn, turns)))


def _turn(row: dict[str, str]) -> Turn:
    text, tags, place = row["utterance"], row["slot-labels"].split(), row["utteranceId"]
    slots = tagged_slots(text, word_spans(text, len(tags), place), tags, place)
    return Turn("user", text, distinct(row["intent"].split("<div>")), slots)
