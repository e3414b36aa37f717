"""Measures how much of its own vocabulary a tokenizer can produce.

A tokenizer is put together from several files and from its class's defaults. When a file is missing
it still runs, but it may lower-case the text for a cased vocabulary, strip accents that the
vocabulary has, or split every word into letters. The test here is the same for every family: a
word of the vocabulary, given as text, must come back as that one token.
"""

import json
import unicodedata
from collections.abc import Callable
from typing import Any

from tokenizers.decoders import ByteLevel

from dialsweep.core.dialogue import Json

MOST_LOST = 0.03
"""The share of its words that a tokenizer may lose without a warning."""
_MOST_TRIED = 5000
_REMEDIES = {
    "do_lower_case": "lower-cases the text",
    "strip_accents": "strips accents",
    "tokenize_chinese_chars": "splits Chinese characters apart",
}
"""The settings that may need to be false, each with what the tokenizer does otherwise."""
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


def _lost(tokenizer: Any, words: dict[str, str]) -> list[str]:
    """The texts that do not come back as their own token."""
    texts = [f" {text}" for text in words.values()]
    encodings = tokenizer.backend_tokenizer.encode_batch(texts, add_special_tokens=False)
    return [
        text
        for (token, text), encoding in zip(words.items(), encodings, strict=True)
        if token not in encoding.tokens
    ]


def _lines(settings: Json) -> str:
    return json.dumps(settings)[1:-1]


def reach_warning(tokenizer: Any, reopen: Callable[..., Any]) -> str | None:
    """Says what is wrong and how to mend it, in words that follow "its tokenizer".

    `reopen` loads the same tokenizer with other settings. A setting is advised only after it has
    been seen to bring words back.
    """
    words = _words(tokenizer)
    lost, allowed = _lost(tokenizer, words), MOST_LOST * len(words)
    if len(lost) <= allowed:
        return _capitals_warning(tokenizer, words)
    remedy: Json = {}
    left = len(lost)
    for name in _REMEDIES:
        if left > allowed:
            still_lost = len(_lost(reopen(**remedy, **{name: False}), words))
            # For BERT, do_lower_case also turns off the stripping of accents.
            if still_lost < left and _fits(name, words):
                remedy[name], left = False, still_lost
    examples = ", ".join(map(repr, lost[:: 1 + len(lost) // 3]))
    loss = f"can never produce {len(lost) / len(words):.0%} of its own words, such as {examples}."
    if left > allowed:
        return (
            f"{loss} Check that its files, such as merges.txt, are whole, and that "
            "tokenizer_config.json names the right tokenizer_class."
        )
    causes = " and ".join(_REMEDIES[name] for name in remedy)
    return f"{causes}, so it {loss} Add {_lines(remedy)} to its tokenizer_config.json."


def _is_cased(words: dict[str, str]) -> bool:
    return sum(text != text.lower() for text in words.values()) > len(words) / 100


def _fits(setting: str, words: dict[str, str]) -> bool:
    """A vocabulary without capitals needs its lower-casing, whatever else that would mend."""
    return setting != "do_lower_case" or _is_cased(words)


def _capitals_warning(tokenizer: Any, words: dict[str, str]) -> str | None:
    """The opposite mistake: the vocabulary has no capitals, and the text keeps them."""
    capitalised = [text.capitalize() for text in words.values() if text.islower()]
    if _is_cased(words) or len(capitalised) <= len(words) / 2:
        return None
    encodings = tokenizer.backend_tokenizer.encode_batch(capitalised, add_special_tokens=False)
    if sum(tokenizer.unk_token_id in each.ids for each in encodings) <= len(capitalised) / 2:
        return None
    return (
        f"keeps capitals, but its vocabulary has none, so it cannot read {capitalised[-1]!r}. "
        f"Set {_lines({'do_lower_case': True})} in its tokenizer_config.json."
    )
