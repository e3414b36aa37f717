"""Conversational SRL (Xu et al. 2021). A line holds one predicate and the history up to it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from dialsweep.core.dialogue import Argument, Dialogue, Predicate, Speaker, Turn
from dialsweep.readers.corpora import one_of
from dialsweep.readers.corpora.download import fetch

_CHINESE = "hahahawu/CSAGN/88c11c1b00c66db10d5f6a397cb7d1b544d3adeb/model_data"
_ENGLISH = "hahahawu/Zero-Shot-XCSRL/b87338e7c7979179e36c523cad116edd5f429fc5/data/csrl_data"
FILES = {
    "duconv.train": (_CHINESE, "duconv.train.data"),
    "duconv.dev": (_CHINESE, "duconv.dev.data"),
    "duconv.test": (_CHINESE, "duconv.test.data"),
    "newsdialog.test": (_CHINESE, "newsdialog.test.data"),
    "en_dog.test": (_ENGLISH, "csrl_en_dog_test.txt"),
}
_SPEAKERS: dict[str, Speaker] = {"human": "user", "agent": "system"}


class _Line(NamedTuple):
    dialogue_id: str
    history: list[Turn]
    predicate: Predicate


def read(part: str) -> Iterator[Dialogue]:
    upstream, file = FILES[one_of("csrl", part, FILES)]
    with fetch(f"csrl/{file}", f"{upstream}/{file}").open(encoding="utf-8-sig") as text:
        lines = (_line(line, upstream == _ENGLISH) for line in text if line.strip())
        for name, group in groupby(lines, lambda line: line.dialogue_id):
            for index, agreeing in enumerate(_by_history(group)):
                yield _merged(f"{name}#{index + 1}" if index else name, agreeing)


def _by_history(lines: Iterable[_Line]) -> list[list[_Line]]:
    """Lines with the same id are one dialogue only where their histories agree."""
    groups: list[list[_Line]] = []
    for line in sorted(lines, key=lambda line: -len(line.history)):
        length = len(line.history)
        if group := next((g for g in groups if g[0].history[:length] == line.history), None):
            group.append(line)
        else:
            groups.append([line])
    return groups


def _merged(name: str, lines: list[_Line]) -> Dialogue:
    turns = (
        replace(turn, predicates=tuple(x.predicate for x in lines if len(x.history) == length))
        for length, turn in enumerate(lines[0].history, 1)
    )
    return Dialogue(name, tuple(turns))


def _line(line: str, spaced: bool) -> _Line:
    name, indices, joined, distances, tags = line.rstrip("\n").split("|||")
    history, places = _history(joined.split(" "), distances.split(), spaced)
    marked = [places[int(index)] for index in indices.split()]
    arguments = (_argument(role, words) for role, words in _chunks(tags.split(), places))
    return _Line(name, history, Predicate(marked[0].start, marked[-1].end, tuple(arguments)))


def _history(
    words: list[str], distances: list[str], spaced: bool
) -> tuple[list[Turn], list[Argument]]:
    """The turns, and for each word the argument that it would be by itself."""
    turns: list[Turn] = []
    places = []
    for _, group in groupby(zip(distances, words, strict=True), lambda pair: pair[0]):
        opener, *said = (word for _, word in group)
        speaker, text = _SPEAKERS[opener.strip("[]")], ""
        places.append(Argument("", speaker=speaker))
        if len(places) == 1 and not said:  # the speaker who has yet to speak, there to be tagged
            continue
        for word in said:
            text += _gap(text, word, spaced) + word
            places.append(Argument("", len(turns), len(text) - len(word), len(text)))
        turns.append(Turn(speaker, text))
    return turns, places


def _gap(text: str, word: str, spaced: bool) -> str:
    if not text or not word:
        return ""
    touching = text[-1] + word[0]
    return " " if spaced or (touching.isascii() and touching.isalnum()) else ""


def _chunks(tags: list[str], places: list[Argument]) -> list[tuple[str, list[Argument]]]:
    chunks: list[tuple[str, list[Argument]]] = []
    inside = None
    for tag, place in zip(tags, places, strict=True):
        if tag.startswith("B-"):
            chunks.append((tag[2:], [place]))
            inside = f"I-{tag[2:]}"
        elif tag == inside:
            chunks[-1][1].append(place)
        else:
            inside = None
    return [chunk for chunk in chunks if chunk[0] != "V"]


def _argument(role: str, words: list[Argument]) -> Argument:
    first, last = words[0], words[-1]
    if first.speaker or first.turn == last.turn:
        return replace(first, role=role, end=first.end if first.speaker else last.end)
    return Argument(role, first.turn)  # it runs on into the next turn, which no span can say
