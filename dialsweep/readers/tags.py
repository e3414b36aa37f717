"""Turns one tag for each word into slots with character offsets."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from dialsweep.core.dialogue import Slot
from dialsweep.messages.errors import InputError
from dialsweep.readers.values import shown

Span = tuple[int, int]

_OUTSIDE = ("O", "o", "_", "-")
_PREFIXED = re.compile(r"([BIMESLUbi])[-_](.+)")
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")


def joined_spans(words: Sequence[str]) -> list[Span]:
    """Where each word lies once the words are joined by single spaces."""
    ends = accumulate(len(word) + 1 for word in words)
    return [(end - 1 - len(word), end - 1) for word, end in zip(words, ends, strict=True)]


def joined_words(words: Sequence[str]) -> tuple[str, list[Span]]:
    """Makes a text of words. Chinese or Japanese that was split into characters gets no spaces."""
    unspaced = [word for word in words if _UNSPACED.search(word)]
    if not unspaced or any(len(word) > 1 for word in unspaced):
        return " ".join(words), joined_spans(words)
    text, spans = "", []
    for before, word in pairwise(["", *words]):
        needs_space = len(before) > 1 or len(word) > 1
        text += " " * (needs_space and before[-1:].isascii() and word.isascii() and bool(before))
        spans.append((len(text), len(text) + len(word)))
        text += word
    return text, spans


def word_spans(
    text: str, count: int, place: str, given: Sequence[Span] | None = None
) -> Sequence[Span]:
    """Splits a text into as many words as it has tags, unless the file has `given` its words.

    Any white space separates words. If that gives another count, single spaces are tried, as in
    MultiDoGO, where a line break between two spaces has a tag of its own. A text without any
    spaces, such as Chinese, may have a tag for each character.
    """
    words = given or [word.span() for word in re.finditer(r"\S+", text)]
    if len(words) == count:
        return words
    if not given and text.count(" ") + 1 == count:
        return joined_spans(text.split(" "))
    if not given and len(words) == 1 and len(text.strip()) == count and not text.isascii():
        return [(at, at + 1) for at in range(*words[0])]
    raise InputError(
        f"{place}: {shown(text)} has {len(words)} words and {count} tags. Give each word one tag, "
        "with O for a word outside any slot. Only spaces separate words, so punctuation that has "
        "a tag of its own needs a space before it."
    )


def tagged_slots(
    text: str, words: Sequence[Span], tags: Sequence[str], place: str
) -> tuple[Slot, ...]:
    """Reads BIO, IOB1, BIOES, BILOU and bare tags. Equal bare tags in a row are one slot."""
    slots: list[Slot] = []
    running = None  # the label of the last slot, while the next word may still join it
    for (start, end), tag in zip(words, tags, strict=True):
        if tag in _OUTSIDE:
            running = None
        elif text[start:end].strip():
            prefix, label = _parts(tag, running, place)
            joins = label == running and prefix not in "BSU"
            slots.append(Slot(label, slots.pop().start if joins else start, end))
            running = None if prefix in "ELSU" else label
    return tuple(slots)


def _parts(tag: str, running: str | None, place: str) -> tuple[str, str]:
    """A tag's prefix and its label. A bare tag counts as having the prefix I."""
    if not tag or tag.lstrip("-").isdigit():
        raise InputError(
            f"{place}: {shown(tag)} is not the name of a tag. Write names, such as O and B-city."
        )
    if not (match := _PREFIXED.fullmatch(tag)):
        return "I", tag
    prefix, label = match[1].upper(), match[2]
    # `E-mail` is a bare tag unless it ends a slot named `mail`.
    return ("I", tag) if prefix in "MEL" and label != running else (prefix, label)
