"""Matches the labels in a file with known labels that are spelt in another letter case."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace

from dialsweep.core.dialogue import Dialogue, Predicate, Turn

Label = tuple[str, str]
"""`act` for a label of whole turns or `span` for a slot or a role, and then the name."""


def labels_of(turn: Turn) -> Iterator[Label]:
    yield from (("act", act) for act in turn.acts or ())
    yield from (("span", slot.label) for slot in turn.slots)
    yield from (("span", arg.role) for each in turn.predicates for arg in each.arguments or ())


def folded(label: Label) -> Label:
    """Is equal for names that differ in case, or in how Unicode encodes the same letters."""
    return label[0], unicodedata.normalize("NFKC", label[1]).casefold()


class Spellings:
    """The known spelling of each label: that of a config's training data, or of a saved model."""

    def __init__(self, acts: Iterable[str], spans: Iterable[str]) -> None:
        exact = {("act", name): name for name in acts} | {("span", name): name for name in spans}
        self._names = {folded(label): name for label, name in exact.items()} | exact

    def _find(self, kind: str, name: str) -> str | None:
        return self._names.get((kind, name)) or self._names.get(folded((kind, name)))

    def _acts(self, name: str) -> list[str]:
        if known := self._find("act", name):
            return [known]
        # Some stored models have only a taxonomy's leaves, or names that were cut at each `+`.
        parts = filter(None, map(str.strip, name.rpartition(" > ")[2].split("+")))
        found = [self._find("act", part) or "" for part in parts]
        return found if found and all(found) else [name]

    def span(self, name: str) -> str:
        return self._find("span", name) or name

    def _predicate(self, predicate: Predicate) -> Predicate:
        arguments = tuple(replace(a, role=self.span(a.role)) for a in predicate.arguments or ())
        return replace(predicate, arguments=arguments or predicate.arguments)

    def _turn(self, turn: Turn) -> Turn:
        return replace(
            turn,
            acts=turn.acts and tuple(sorted({act for a in turn.acts for act in self._acts(a)})),
            slots=tuple(replace(slot, label=self.span(slot.label)) for slot in turn.slots),
            predicates=tuple(map(self._predicate, turn.predicates)),
        )

    def respell(self, dialogue: Dialogue) -> Dialogue:
        """A label that matches no known one stays as it is."""
        return replace(dialogue, turns=tuple(map(self._turn, dialogue.turns)))
