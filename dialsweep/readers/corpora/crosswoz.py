"""CrossWOZ (Zhu et al. 2020), split into intents and slots as its authors do."""

import json
import zipfile
from collections.abc import Iterator

from dialsweep.core.dialogue import ABSENT, Dialogue, Json, Slot, Turn
from dialsweep.readers.corpora import one_of
from dialsweep.readers.corpora.download import fetch
from dialsweep.readers.values import distinct

UPSTREAM = "thu-coai/CrossWOZ/df82c9fdff91b9b130f2d6b89110d3870ba6260e/data/crosswoz"
_HOTEL_FACILITY = "酒店设施"  # its values are yes and no, which the text does not spell out


def read(part: str) -> Iterator[Dialogue]:
    file = f"{one_of('crosswoz', part, ('train', 'val', 'test'))}.json"
    with zipfile.ZipFile(fetch(f"crosswoz/{file}.zip", f"{UPSTREAM}/{file}.zip")) as archive:
        dialogues = json.loads(archive.read(file))
    for name, dialogue in dialogues.items():
        yield Dialogue(name, tuple(map(_turn, dialogue["messages"])))


def _turn(message: Json) -> Turn:
    text, intents, slots = message["content"], [], []
    for intent, domain, slot, value in message["dialog_act"]:
        label = f"{intent}+{domain}+{slot}"
        if intent in ("Inform", "Recommend") and _HOTEL_FACILITY not in slot:
            slots.append(_slot(label, value, text))
        else:
            intents.append(f"{label}+{value}")
    speaker = message["role"]
    return Turn("user" if speaker == "usr" else "system", text, distinct(intents), tuple(slots))


def _slot(label: str, value: str, text: str) -> Slot:
    if not value or value not in text:
        return Slot(label, ABSENT, ABSENT)
    start = text.index(value)
    return Slot(label, start, start + len(value))
