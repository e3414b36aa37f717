"""The table in which a user labels suggested turns. Filled in, it is a valid `data.target`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import nlargest
from itertools import count

from dialsweep.core.dialogue import Dialogue, Json
from dialsweep.models.suggesting import Suggestion
from dialsweep.readers.values import NO_ACT, escaped_label

ASK = "?"
_MOST_GUESSED = 10  # labels in a cell; a poor model may give thousands


def _names(dialogues: Iterable[Dialogue]) -> dict[Dialogue, str]:
    """Each dialogue's own id, with a number after it where two files used the same id."""
    ids = {each: each.id.strip() or "dialogue" for each in dialogues}
    repeats, taken = Counter(ids.values()), set(ids.values())
    for dialogue, name in ids.items():
        if repeats[name] > 1:
            numbered = (f"{name} ({number})" for number in count(1))
            ids[dialogue] = next(each for each in numbered if each not in taken)
            taken.add(ids[dialogue])
    return ids


def _marked(text: str, slots: list[Json]) -> str:
    """The text with each slot as `[value](label)`, which the `slots` column takes."""
    for slot in sorted(slots, key=lambda each: -each["start"]):
        start, end = slot["start"], slot["end"]
        text = f"{text[:start]}[{text[start:end]}]({escaped_label(slot['label'])}){text[end:]}"
    return text


def _guessed(guess: Json, separator: str) -> str:
    surest = nlargest(_MOST_GUESSED, guess["acts"], key=guess["confidence"].get)
    return separator.join(map(escaped_label, surest)) or NO_ACT


def table_rows(
    suggestions: list[Suggestion], context: int | None, separator: str
) -> Iterator[Json]:
    """The suggested turns, each after its `context` earlier turns, or all of them for None.

    Each turn is written once, and the dialogue of the best suggestion comes first.
    """
    guesses: dict[Dialogue, dict[int, Json]] = {}
    for each in suggestions:
        guesses.setdefault(each.dialogue, {})[each.index] = each.guess
    has_slots = any("slots" in each.guess for each in suggestions)
    for dialogue, name in _names(guesses).items():
        asked = guesses[dialogue]
        firsts = {at: 0 if context is None else max(at - context, 0) for at in asked}
        for index in sorted({i for at, first in firsts.items() for i in range(first, at + 1)}):
            turn, guess = dialogue.turns[index], asked.get(index)
            row = {
                "dialogue_id": name,
                "turn": index + 1,
                "speaker": turn.speaker,
                "text": turn.text,
                "ask": ASK if guess else "",
                "guess": _guessed(guess, separator) if guess else "",
                "acts": "",
            }
            if has_slots:
                marked = _marked(turn.text, guess["slots"]) if guess else ""
                row |= {"guess_slots": marked, "slots": ""}
            yield row
