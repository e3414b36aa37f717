"""Finds the turns that a warning about data is about, and says where they stand."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from dialsweep.core.dialogue import Dialogue
from dialsweep.readers.values import shown

SHOWN = 5
"""How many places a warning lists."""


def with_places(warning: str, places: Iterable[str]) -> str:
    """Adds the first few places to a warning, one a line."""
    return "\n  ".join([warning, *islice(places, SHOWN)])


def quoted(dialogue: Dialogue, turn: int) -> str:
    return f"{dialogue.place(turn)}: {shown(dialogue.turns[turn].text)}"


def label_places(dialogues: Iterable[Dialogue], labels: Collection[str]) -> Iterator[str]:
    """The first turn with each label. A label may have its head's prefix, as in `slot:city`."""
    wanted = {name: label for label in labels for name in (label, label.partition(":")[2])}
    missing = set(labels)
    for dialogue in dialogues:
        for at, turn in enumerate(dialogue.turns):
            roles = (each.role for own in turn.predicates for each in own.arguments or ())
            for name in (*(turn.acts or ()), *(slot.label for slot in turn.slots), *roles):
                if wanted.get(name) in missing:
                    missing.remove(wanted[name])
                    yield f"{shown(name)} at {quoted(dialogue, at)}"
        if not missing:
            return
