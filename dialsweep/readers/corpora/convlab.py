"""Any corpus in ConvLab-3's unified format."""

import json
import re
import zipfile
from collections.abc import Iterator

from dialsweep.core.dialogue import Dialogue, Json, Slot, Speaker, Turn
from dialsweep.messages.errors import InputError
from dialsweep.readers.corpora import one_of
from dialsweep.readers.corpora.download import fetch
from dialsweep.readers.values import distinct

UPSTREAM = "ConvLab/ConvLab-3/2a168fc9843e54a468ddec71e001b7559c36aff4/data/unified_datasets"


def read(part: str) -> Iterator[Dialogue]:
    if not re.fullmatch(r"[\w-]+/[\w-]+", part):
        raise InputError(
            f"There is no corpus convlab:{part}. Give a name and a split, "
            "as in convlab:kvret/train."
        )
    name = part.partition("/")[0]
    path = fetch(f"convlab/{name}/data.zip", f"{UPSTREAM}/{name}/data.zip")
    with zipfile.ZipFile(path) as archive:
        dialogues = json.loads(archive.read("data/dialogues.json"))
    part = one_of("convlab", part, (f"{name}/{each['data_split']}" for each in dialogues))
    # The format gives empty lists to a speaker that nobody annotated, such as KVRET's system.
    annotated = {turn["speaker"] for each in dialogues for turn in each["turns"] if _acts(turn)}
    for dialogue in dialogues:
        if f"{name}/{dialogue['data_split']}" == part:
            turns = (_turn(turn, turn["speaker"] in annotated) for turn in dialogue["turns"])
            yield Dialogue(dialogue["dialogue_id"], tuple(turns))


def _acts(turn: Json) -> list[Json]:
    return [act for kind in turn.get("dialogue_acts", {}).values() for act in kind]


def _turn(turn: Json, annotated: bool) -> Turn:
    speaker: Speaker = "user" if turn["speaker"] == "user" else "system"
    if not annotated:
        return Turn(speaker, turn["utterance"])
    values = turn.get("dialogue_acts", {}).get("non-categorical", [])
    return Turn(
        speaker,
        turn["utterance"],
        distinct(act["intent"] for act in _acts(turn)),
        tuple(Slot(act["slot"], act["start"], act["end"]) for act in values if "start" in act),
    )
