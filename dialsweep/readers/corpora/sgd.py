"""Schema-Guided Dialogue (Rastogi et al. 2020): the single-service dialogues of one domain."""

import json
from collections.abc import Iterator

from dialsweep.core.dialogue import Dialogue, Json, Slot, Turn
from dialsweep.messages.errors import InputError, suggest
from dialsweep.readers.corpora.download import fetch
from dialsweep.readers.values import distinct

UPSTREAM = (
    "google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78"
)
FILE_COUNTS = {"train": 127, "dev": 20, "test": 34}


def read(part: str) -> Iterator[Dialogue]:
    wanted, _, split = part.lower().partition("/")
    if not wanted or split not in FILE_COUNTS:
        raise InputError(
            f"There is no corpus sgd:{part}. Give a domain and one of train, dev and test, "
            "as in sgd:Flights/train."
        )
    found: dict[str, str] = {}
    for dialogue in _single_service(split):
        domain = dialogue["services"][0].partition("_")[0]
        found[domain.lower()] = domain
        if domain.lower() == wanted:
            yield Dialogue(dialogue["dialogue_id"], tuple(map(_turn, dialogue["turns"])))
    if found and wanted not in found:
        raise InputError(
            f"sgd:{part}: no single-service dialogue of the {split} split is in that domain. "
            + suggest(wanted, sorted(found.values()))
        )


def _single_service(split: str) -> Iterator[Json]:
    names = [f"dialogues_{number:03}.json" for number in range(1, FILE_COUNTS[split] + 1)]
    folder = fetch(f"sgd/{split}", f"{UPSTREAM}/{split}", names)
    for path in sorted(folder.glob("dialogues_*.json")):
        yield from (each for each in json.loads(path.read_bytes()) if len(each["services"]) == 1)


def _turn(turn: Json) -> Turn:
    frames = turn["frames"]
    return Turn(
        "user" if turn["speaker"] == "USER" else "system",
        turn["utterance"],
        distinct(action["act"].lower() for frame in frames for action in frame["actions"]),
        tuple(
            Slot(slot["slot"], slot["start"], slot["exclusive_end"])
            for frame in frames
            for slot in frame["slots"]
        ),
    )
