"""Finds a tokenizer that cannot produce its own vocabulary.

One whose settings are missing still runs, on its class's defaults. It may then lower-case the text
for a cased vocabulary, or strip accents that the vocabulary has, and nothing else would say so.
"""

from typing import Any

_MOST_LOST = 0.03


def reach_warning(tokenizer: Any) -> str | None:
    """Says what is wrong and where to look, in words that follow "its tokenizer"."""
    normalizer = tokenizer.backend_tokenizer.normalizer
    if normalizer is None:
        return None
    tokens = sorted(tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys())
    words = [token for token in tokens if token[:1].isalpha()]
    lost = [word for word in words if word not in normalizer.normalize_str(word)]
    if len(lost) > _MOST_LOST * len(words):
        return (
            f"can never produce {len(lost) / len(words):.0%} of its own words, such as "
            f"{lost[len(lost) // 2]!r}. Check do_lower_case, strip_accents and "
            "tokenize_chinese_chars in its tokenizer_config.json."
        )
    is_lower = sum(word.islower() for word in words) > len(words) / 2
    is_cased = sum(word != word.lower() for word in words) > len(words) / 100
    if is_lower and not is_cased and "A" in normalizer.normalize_str("A"):
        return "cannot read capitals. Set do_lower_case to true in its tokenizer_config.json."
    return None
