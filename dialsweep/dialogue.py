"""A dialogue, as every reader yields it. All offsets count characters; ends are exclusive."""

from dataclasses import dataclass
from typing import Any, Literal

Speaker = Literal["user", "system"]
SPEAKERS: tuple[Speaker, Speaker] = ("user", "system")
Json = dict[str, Any]

ABSENT = -1
"""The start and end of an annotated value that does not occur in its text."""


@dataclass(frozen=True, slots=True)
class Slot:
    label: str
    start: int
    end: int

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
    speaker: Speaker
    text: str
    acts: tuple[str, ...] | None = None
    """None is unlabelled; an empty tuple says that no act applies."""
    slots: tuple[Slot, ...] = ()
    predicates: tuple[Predicate, ...] = ()

    def to_json(self) -> Json:
        fields: Json = {"speaker": self.speaker, "text": self.text}
        if self.acts is not None:
            fields["acts"] = list(self.acts)
        if self.slots:
            fields["slots"] = [slot.to_json() for slot in self.slots]
        if self.predicates:
            fields["predicates"] = [predicate.to_json() for predicate in self.predicates]
        return fields

    @classmethod
    def from_json(cls, fields: Json) -> "Turn":
        return cls(
            fields["speaker"],
            fields["text"],
            tuple(fields["acts"]) if "acts" in fields else None,
            tuple(Slot(**slot) for slot in fields.get("slots", ())),
            tuple(map(Predicate.from_json, fields.get("predicates", ()))),
        )


@dataclass(frozen=True, slots=True)
class Dialogue:
    id: str
    turns: tuple[Turn, ...]

    def to_json(self) -> Json:
        return {"id": self.id, "turns": [turn.to_json() for turn in self.turns]}

    @classmethod
    def from_json(cls, fields: Json) -> "Dialogue":
        """The inverse of `to_json`. It checks nothing: users' files go through the readers."""
        return cls(fields["id"], tuple(map(Turn.from_json, fields["turns"])))

    def without_labels(self) -> "Dialogue":
        return Dialogue(self.id, tuple(Turn(turn.speaker, turn.text) for turn in self.turns))
