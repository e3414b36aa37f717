"""A dialogue, as every reader yields it. All offsets count characters; ends are exclusive."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

Speaker = Literal["user", "system"]
SPEAKERS: tuple[Speaker, Speaker] = ("user", "system")
Json = dict[str, Any]

ABSENT = -1
"""The start and end of an annotated value that does not occur in its text."""


class TableRow(NamedTuple):
    """A row of a user's table, with every cell as text."""

    number: int
    """The row's position among all the rows of its source."""
    header: tuple[str, ...]
    cells: tuple[str, ...]


class Given(NamedTuple):
    """Where a turn or a dialogue came from, and what else the user's file said about it.

    The readers attach it, warnings cite its place, and `predict` hands the rest back. It takes no
    part in equality or in `to_json`, so it changes no fingerprint and no shard.
    """

    place: str = ""
    extra: Mapping[str, Any] = {}
    """The keys or columns that were not read, as JSON values. Filled only on request."""
    row: TableRow | None = None
    """The turn's row, if it came from a table. Filled only on request."""


@dataclass(frozen=True, slots=True)
class Slot:
    """A labelled span of a turn's text."""

    label: str
    start: int
    end: int
    value: str | None = field(default=None, compare=False)
    """The canonical form, if a file gives one. It is not learnt, so `to_json` leaves it out."""

    def to_json(self) -> Json:
        return {"label": self.label, "start": self.start, "end": self.end}


@dataclass(frozen=True, slots=True)
class Argument:
    """Either one of the speakers, or a span in the turn numbered `turn`."""

    role: str
    turn: int = ABSENT
    start: int = ABSENT
    end: int = ABSENT
    speaker: Speaker | None = None

    def to_json(self) -> Json:
        if self.speaker:
            return {"role": self.role, "speaker": self.speaker}
        return {"role": self.role, "turn": self.turn, "start": self.start, "end": self.end}


@dataclass(frozen=True, slots=True)
class Predicate:
    """A span of a turn's text whose semantic roles are labelled, or are to be predicted."""

    start: int
    end: int
    arguments: tuple[Argument, ...] | None = None
    """None is unlabelled; an empty tuple says that the predicate has no argument."""

    def to_json(self) -> Json:
        fields: Json = {"start": self.start, "end": self.end}
        if self.arguments is not None:
            fields["arguments"] = [argument.to_json() for argument in self.arguments]
        return fields

    @classmethod
    def from_json(cls, fields: Json) -> "Predicate":
        listed = fields.get("arguments")
        arguments = None if listed is None else tuple(Argument(**each) for each in listed)
        return cls(fields["start"], fields["end"], arguments)


@dataclass(frozen=True, slots=True)
class Turn:
    """One speaker's utterance, with its labels."""

    speaker: Speaker
    text: str
    acts: tuple[str, ...] | None = None
    """None is unlabelled; an empty tuple says that no act applies."""
    slots: tuple[Slot, ...] = ()
    predicates: tuple[Predicate, ...] = ()
    given: Given = field(default=Given(), compare=False, repr=False)
    slots_known: bool | None = None
    """Whether empty `slots` say that there are none. By default they do if the turn has acts."""

    @property
    def has_slot_labels(self) -> bool:
        is_known = self.acts is not None if self.slots_known is None else self.slots_known
        return is_known or bool(self.slots)

    @property
    def is_labeled(self) -> bool:
        has_roles = any(each.arguments is not None for each in self.predicates)
        return self.acts is not None or self.has_slot_labels or has_roles

    def to_json(self) -> Json:
        fields: Json = {"speaker": self.speaker, "text": self.text}
        if self.acts is not None:
            fields["acts"] = list(self.acts)
        if self.slots or self.has_slot_labels != (self.acts is not None):
            fields["slots"] = [s.to_json() for s in self.slots] if self.has_slot_labels else None
        if self.predicates:
            fields["predicates"] = [predicate.to_json() for predicate in self.predicates]
        return fields

    @classmethod
    def from_json(cls, fields: Json) -> "Turn":
        return cls(
            fields["speaker"],
            fields["text"],
            tuple(fields["acts"]) if "acts" in fields else None,
            tuple(Slot(**slot) for slot in fields.get("slots") or ()),
            tuple(map(Predicate.from_json, fields.get("predicates", ()))),
            slots_known=None if fields.get("slots", True) else fields["slots"] is not None,
        )


@dataclass(frozen=True, slots=True)
class Dialogue:
    """The turns of one conversation, in order. A single utterance is a dialogue of one turn."""

    id: str
    turns: tuple[Turn, ...]
    given: Given = field(default=Given(), compare=False, repr=False)

    def to_json(self) -> Json:
        return {"id": self.id, "turns": [turn.to_json() for turn in self.turns]}

    @classmethod
    def from_json(cls, fields: Json) -> "Dialogue":
        """The inverse of `to_json`. It checks nothing: users' files go through the readers."""
        return cls(fields["id"], tuple(map(Turn.from_json, fields["turns"])))

    def without_labels(self, *, keep_predicates: bool = False) -> "Dialogue":
        """The text alone. Predicates that are kept have their spans and no arguments."""

        def bare(turn: Turn) -> Turn:
            spans = (Predicate(each.start, each.end) for each in turn.predicates if keep_predicates)
            return Turn(turn.speaker, turn.text, predicates=tuple(spans), given=turn.given)

        return replace(self, turns=tuple(map(bare, self.turns)))

    def place(self, turn: int | None = None) -> str:
        """Says where the dialogue, or the turn with this index, stands in the user's file."""
        place, name = self.given.place, f"dialogue {self.id!r}"
        if turn is not None:
            place = self.turns[turn].given.place or place
            name += f", turn {turn + 1} of {len(self.turns)}"
        return f"{place} ({name})" if place else name
