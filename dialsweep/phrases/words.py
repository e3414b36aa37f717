"""Splits a turn into words, keeping their offsets."""

import re
from typing import NamedTuple

_HAN_RANGES = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_HAN = re.compile(f"[{_HAN_RANGES}]")
# Accents, and the vowel signs of Hebrew, Arabic, and the scripts of India and Thailand.
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0e3a\u0e47-\u0e4e"
_LETTER = rf"(?:[^\W_{_HAN_RANGES}]|[{_MARKS}])"
_WORD = re.compile(
    rf"""
      [{_HAN_RANGES}]
    | [ap]\.m\b\.? | (?:mrs?|ms|dr|st)\.
    | (?:n['’]t|(?<=\w)['’](?:s|m|d|re|ve|ll))(?!{_LETTER})
    | {_LETTER} (?: (?!n['’]t\b){_LETTER} | -(?={_LETTER}) | (?<=\d)[.,:/](?=\d)
                  | (?<=\bo)['’](?={_LETTER}) )*
    | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Word(NamedTuple):
    text: str
    start: int
    end: int


def split_words(text: str) -> list[Word]:
    """English is split as the Penn Treebank does ("do", "n't"), and Chinese into characters."""
    return [Word(match[0], *match.span()) for match in _WORD.finditer(text)]


def has_chinese(text: str) -> bool:
    return _HAN.search(text) is not None
