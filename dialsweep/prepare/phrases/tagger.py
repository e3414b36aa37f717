"""Verbs and noun chunks from the part-of-speech tagger that suits a turn's script."""

from dialsweep.prepare.phrases.chinese import tag_chinese
from dialsweep.prepare.phrases.english import tag_english
from dialsweep.prepare.phrases.found import MAX_WORDS, Phrases, Span
from dialsweep.prepare.phrases.words import has_chinese, split_words


def _shorten(text: str, chunk: Span) -> Span:
    """Keeps the end of a long chunk, where both languages put its head."""
    start, end = chunk
    words = split_words(text[start:end])
    return (start + words[-MAX_WORDS].start, end) if len(words) > MAX_WORDS else chunk


def tag(text: str) -> Phrases:
    verbs, chunks = tag_chinese(text) if has_chinese(text) else tag_english(split_words(text))
    return Phrases(verbs, [(*_shorten(text, chunk), 1.0) for chunk in chunks])
