"""Tells the turns that the taggers can read from those in other languages."""

import re
from collections.abc import Sequence

from dialsweep.phrases.english import is_english_word
from dialsweep.phrases.words import has_chinese, split_words

_JAPANESE = re.compile("[\u3041-\u30fa]{2}")
_WORD = re.compile(r"[^\W\d_][^\d'’.-]+")
_PLAINLY_ENGLISH = re.compile(
    r"(?i)\b(the|and|you|your|my|it|at|with|from|this|that|what|how|can|please|need|would|name)\b"
)
_MOST_FOREIGN = 0.2
"""Where more of the sentences are plainly foreign, many short turns are so unnoticed."""


def is_foreign(text: str) -> bool:
    """Whether three words, and a third of all, are not English.

    Capitalised words may be names, and do not count. One with an accent counts twice.
    """
    words = [each.text for each in split_words(text) if not has_chinese(each.text)]
    common = [word for word in words if word == word.lower() and _WORD.fullmatch(word)]
    unknown = sum(1 if word.isascii() else 2 for word in common if not is_english_word(word))
    is_unknown = unknown >= max(3, len(common) / 3) and not _PLAINLY_ENGLISH.search(text)
    return is_unknown or bool(_JAPANESE.search(text))


def can_be_tagged(sample: Sequence[str]) -> bool:
    sentences = [text for text in sample if len(split_words(text)) > 3]
    return sum(map(is_foreign, sentences)) <= _MOST_FOREIGN * len(sentences)
