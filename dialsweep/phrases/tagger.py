"""Verbs and noun chunks from part-of-speech taggers. Each passes over the other's script."""

from collections.abc import Sequence

from dialsweep.phrases.chinese import tag_chinese
from dialsweep.phrases.english import tag_english
from dialsweep.phrases.found import MAX_WORDS, Phrases, Span
from dialsweep.phrases.language import is_foreign
from dialsweep.phrases.words import has_chinese, split_words


def _shorten(text: str, chunk: Span) -> Span:
    """Keeps the end of a long chunk, where both languages put its head."""
    start, end = chunk
    words = split_words(text[start:end])
    return (start + words[-MAX_WORDS].start, end) if len(words) > MAX_WORDS else chunk


def _merge(english: list[Span], chinese: list[Span]) -> list[Span]:
    """Both taggers can claim a number, as in "Room 5号". The earlier span keeps it."""
    merged: list[Span] = []
    for start, end in sorted(english + chinese):
        if not merged or start >= merged[-1][1]:
            merged.append((start, end))
    return merged


def tag(text: str) -> Phrases:
    """A turn in another language has no phrases, so pretraining masks random spans in it."""
    if is_foreign(text):
        return Phrases([], [])
    verbs, chunks = tag_english(split_words(text))
    if has_chinese(text):
        chinese_verbs, chinese_chunks = tag_chinese(text)
        verbs, chunks = _merge(verbs, chinese_verbs), _merge(chunks, chinese_chunks)
    return Phrases(verbs, [(*_shorten(text, chunk), 1.0) for chunk in chunks])


def tag_all(texts: Sequence[str]) -> list[Phrases]:
    return [tag(text) for text in texts]
