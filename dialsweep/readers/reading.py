"""The state that the readers share while they read one source."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dialsweep.core.dialogue import SPEAKERS, Given, Slot, Speaker, TableRow, Turn
from dialsweep.messages import hints
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import warn
from dialsweep.readers.markup import looks_broken, marked_slots
from dialsweep.readers.options import ReadOptions, Speakers, plain_name
from dialsweep.readers.values import checked_name, json_value, shown

MAX_TURNS = 10_000
"""A longer dialogue is more likely a broken file than a real one."""
SAMPLE_ROWS = 200
"""The first rows or lines of a file, by which its format, header and columns are recognised."""

_LOG_ROLES: dict[str, Speaker] = {
    **dict.fromkeys(("human", "prompter"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "model", "bot", "chatbot", "ai", "bard", "bing"), "system"),
}
_LOOKS_MARKED = re.compile(r'\w\](?:\([\w-]{1,60}\)|\{"entity")')
_NAMES_SHOWN, _PLACES_SHOWN = 50, 5

Acts = tuple[str, ...] | None


class Synonym(NamedTuple):
    """A file's statement that a slot with this text has this value. An empty label means any."""

    label: str
    text: str
    value: str
    place: str


@dataclass
class Notes:
    """What the readers have to tell the user. Without one, warnings go to the terminal."""

    found: list[str] = field(default_factory=list)
    """Sentences that say which columns were taken without being named."""
    warnings: list[str] = field(default_factory=list)
    synonyms: list[Synonym] = field(default_factory=list)
    suggested: bool = False
    """Whether a table written by `dialsweep suggest` was read."""
    separator: str = ","
    has_byte_order_mark: bool = False
    """With `separator`, how the last CSV file was saved."""


class UnknownSpeakers(InputError):
    """Names every speaker that is neither the user nor the system, and the ways to say so."""

    def __init__(self, places: dict[str, str], speakers: Speakers) -> None:
        self.places = places
        """Where each name first stands."""
        names = list(places)[:_NAMES_SHOWN]
        more = f" and {len(places) - len(names):,} more" * (len(places) > len(names))
        listed = ({f"data.speakers.{s}": [*getattr(speakers, s), *names]} for s in SPEAKERS)
        super().__init__(
            f"{places[names[0]]}: unknown speaker{'s' * (len(names) > 1)} "
            f"{', '.join(map(shown, names))}{more}. To give each name a side, "
            f"{hints.add(*listed, {'data.speakers.others': 'user'})}."
        )


class Reading:
    """One pass over one source.

    `read_dialogues` makes it, and hands it to the reader of each format. It holds what the caller
    asked for, and applies the rules that every format shares, so that the same dialogues come out
    of all of them.
    """

    def __init__(
        self, options: ReadOptions, *, labels: bool, keep_given: bool, notes: Notes | None = None
    ) -> None:
        self.options, self.labels, self.keep_given = options, labels, keep_given
        self.notes = notes or Notes()
        self.needs_context = True
        self.known_acts: set[str] = set()
        """The labels of the model, or of the sets that were read before, without letter case."""
        self.unknown_speakers: dict[str, str] = {}
        """Gathered rather than raised, so that one error can name them all."""
        self._shows_warnings = notes is None
        self._sides = options.speakers.sides()
        self._counts: Counter[str] = Counter()
        self._places: defaultdict[str, list[str]] = defaultdict(list)

    def warn(self, place: str, problem: str) -> None:
        """`finish` reports each problem once, with its count and its first places."""
        self._counts[problem] += 1
        if self._counts[problem] <= _PLACES_SHOWN:
            self._places[problem].append(place)

    def finish(self) -> None:
        self.check_speakers()
        for problem, (first, *others) in self._places.items():
            count = f" This happens {self._counts[problem]:,} times, next at:" * bool(others)
            self.notes.warnings.append("\n  ".join([f"{first}: {problem}{count}", *others]))
            if self._shows_warnings:
                warn(self.notes.warnings[-1])

    def listed_side(self, name: object, *, in_log: bool = False) -> Speaker | None:
        """The side of a name that `data.speakers` lists, or that chat logs commonly use."""
        plain = plain_name(name) if isinstance(name, str) else ""
        return self._sides.get(plain) or (_LOG_ROLES.get(plain) if in_log else None)

    def side(self, value: object, place: str, *, in_log: bool = False) -> Speaker:
        name = checked_name(value, "the speaker", place)
        if side := self.listed_side(name, in_log=in_log) or self.options.speakers.others:
            return side
        self.unknown_speakers.setdefault(name, place)
        return "user"  # the dialogue is never handed out: `check_speakers` raises first

    def check_speakers(self) -> None:
        if self.unknown_speakers:
            raise UnknownSpeakers(self.unknown_speakers, self.options.speakers) from None

    def marked_slots(self, marked: str, place: str) -> tuple[str, tuple[Slot, ...]]:
        if self.labels and looks_broken(marked):
            problem = "a slot's markup looks broken, so it is read as text. Write [Oslo](city)."
            self.warn(place, problem)
        return marked_slots(marked, place)

    def turn(
        self, side: Speaker, text: str, acts: Acts, slots: tuple[Slot, ...] | None, given: Given
    ) -> Turn:
        """Takes `slots` as `cell_slots` gives them, and any that `data.inline_slots` asks for."""
        place = given.place
        if slots is None:
            problem = "a slot's value stands more than once in the text, so this turn's slots are"
            self.warn(place, f"{problem} left out. Mark the right one, as in [Oslo](city).")
            return Turn(side, text, acts, given=given, slots_known=False)
        if self.options.inline_slots:
            text, marked = self.marked_slots(text, place)
            if marked and slots:
                problem = "slots stand both in the text and beside it"
                raise InputError(f"{place}: {problem}. Keep one kind.")
            slots = (marked or slots) if self.labels else ()
        elif self.labels and not slots and _LOOKS_MARKED.search(text) and not looks_broken(text):
            fix = hints.add({"data.inline_slots": True})
            self.warn(place, f"the text seems to mark a slot. To read such slots, {fix}.")
        self.notes.synonyms += (
            Synonym(slot.label, text[slot.start : slot.end], slot.value, place)
            for slot in slots
            if slot.value and slot.start >= 0
        )
        return Turn(side, text, acts, slots, given=given)

    def given(
        self,
        place: str,
        extra: Iterable[tuple[Any, Any]] = (),
        speaker: object = None,
        row: TableRow | None = None,
    ) -> Given:
        """`extra` is the keys that were not read, and `speaker` the speaker's own name."""
        if not self.keep_given:
            return Given(place)
        kept = {str(key): json_value(value, place) for key, value in extra}
        if speaker is not None and (name := str(speaker).strip()) not in SPEAKERS:
            kept = {"given_speaker" if "speaker_name" in kept else "speaker_name": name, **kept}
        return Given(place, kept, row)
