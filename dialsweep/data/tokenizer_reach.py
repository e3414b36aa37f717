"""Measures how much of its own vocabulary a tokenizer can produce.

A tokenizer is put together from several files and from its class's defaults. When a file is missing
it still runs, but it may lower-case the text for a cased vocabulary, strip accents that the
vocabulary has, or split every word into letters. The test here is the same for every family: a
word of the vocabulary, given as text, must come back as that one token.
"""

import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from tokenizers.decoders import ByteLevel

MOST_LOST = 0.03
"""The share of its words that a tokenizer may lose without a warning."""
_MOST_TRIED = 5000
_WORD_MARKS: dict[str, Callable[[str], str]] = {
    "▁": lambda token: token.removeprefix("▁"),
    "Ġ": lambda token: ByteLevel().decode([token]).removeprefix(" "),
    "</w>": lambda token: token.removesuffix("</w>"),
}
"""How SentencePiece, byte-level BPE and plain BPE mark a word, and how to get its text."""


def _is_word(text: str) -> bool:
    kinds = [unicodedata.category(each)[0] for each in text]
    return kinds[:1] == ["L"] and set(kinds) <= {"L", "M"}


def _words(tokenizer: Any) -> dict[str, str]:
    """An even sample of the tokens that can stand alone as a word, each with its text."""
    ids, added = tokenizer.get_vocab(), tokenizer.get_added_vocab()
    tokens = sorted(ids.keys() - added.keys(), key=ids.__getitem__)
    texts = {token: token for token in tokens}  # WordPiece marks the other pieces instead
    for mark, text_of in _WORD_MARKS.items():
        marked = [token for token in tokens if mark in token]
        if len(marked) > len(tokens) / 10:
            texts = {token: text_of(token) for token in marked}
    words = [(token, text) for token, text in texts.items() if _is_word(text)]
    return dict(words[:: 1 + len(words) // _MOST_TRIED])


def reach_warning(tokenizer: Any) -> str | None:
    """Says what is wrong and where to look, in words that follow "its tokenizer"."""

    def tokens(texts: Iterable[str]) -> list[list[str]]:
        encode = tokenizer.backend_tokenizer.encode_batch
        return [each.tokens for each in encode([f" {t}" for t in texts], add_special_tokens=False)]

    words = _words(tokenizer)
    found = zip(words, tokens(words.values()), strict=True)
    lost = [words[token] for token, back in found if token not in back]
    if len(lost) > MOST_LOST * len(words):
        examples = ", ".join(map(repr, lost[:: 1 + len(lost) // 3]))
        return (
            f"can never produce {len(lost) / len(words):.0%} of its own words, such as {examples}. "
            "Check that its files are whole, and do_lower_case, strip_accents and "
            "tokenize_chinese_chars in its tokenizer_config.json."
        )
    capitalised = tokens(text.capitalize() for text in words.values() if text.islower())
    is_cased = sum(text != text.lower() for text in words.values()) > len(words) / 100
    if not is_cased and sum(tokenizer.unk_token in each for each in capitalised) > len(words) / 2:
        return "cannot read capitals. Set do_lower_case to true in its tokenizer_config.json."
    return None
