"""NLU++ (Casanueva et al. 2022): single utterances with any number of intents, and slots."""

import json
import re
from collections.abc import Iterator
from typing import Any

from dialsweep.core.dialogue import Dialogue, Slot, Turn
from dialsweep.messages.errors import InputError
from dialsweep.readers.corpora.download import fetch
from dialsweep.readers.values import distinct

UPSTREAM = "PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b"
FOLDS = 20

_NAME = re.compile(r"(banking|hotels)(?:/(\d\d?)(?:-(\d\d?))?)?(/general)?")


def read(part: str) -> Iterator[Dialogue]:
    domain, folds, only_general = _parse(part)
    kept = _general_intents() if only_general else None
    for fold in folds:
        for number, example in enumerate(_load(f"{domain}/fold{fold}.json"), 1):
            intents = [each for each in example.get("intents", ()) if kept is None or each in kept]
            slots = [Slot(name, *slot["span"]) for name, slot in example.get("slots", {}).items()]
            slots.sort(key=lambda slot: slot.start)
            turn = Turn("user", example["text"], distinct(intents), tuple(slots))
            yield Dialogue(f"{domain}-{fold}:{number}", (turn,))


def _parse(part: str) -> tuple[str, range, bool]:
    if match := _NAME.fullmatch(part.lower()):
        domain, first, last, general = match.groups()
        folds = range(int(first or 0), int(last or first or FOLDS - 1) + 1)
        if folds and folds[-1] < FOLDS:
            return domain, folds, bool(general)
    raise InputError(
        f"There is no corpus nlupp:{part}. Give banking or hotels, and any range of the folds 0 "
        f"to {FOLDS - 1}, as in nlupp:hotels/0-9. Add /general to keep only the shared intents."
    )


def _general_intents() -> set[str]:
    intents = _load("ontology.json")["intents"]
    return {name for name, about in intents.items() if "general" in about["domain"]}


def _load(file: str) -> Any:
    return json.loads(fetch(f"nlupp/{file}", f"{UPSTREAM}/nlupp/data/{file}").read_bytes())
