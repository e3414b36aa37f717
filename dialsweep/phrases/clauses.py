"""What the induced grammars parse: short runs of words between punctuation marks."""

import hashlib
import heapq
import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from dialsweep.phrases.words import Word, split_words

Clause = tuple[str, ...]

SHORTEST = 3
"""Fewer words have only one parse."""
LONGEST = 24
"""Parsing takes cubic time, so a longer run is cut into equal parts."""
_DIGITS = re.compile(r"\d+")


def split_clauses(text: str) -> Iterator[list[Word]]:
    for spoken, group in groupby(split_words(text), lambda word: any(map(str.isalnum, word.text))):
        words = list(group)
        if spoken and len(words) >= SHORTEST:
            parts = -(-len(words) // LONGEST)
            for part in range(parts):
                yield words[part * len(words) // parts : (part + 1) * len(words) // parts]


def normalise(words: list[Word]) -> Clause:
    return tuple(_DIGITS.sub("0", word.text.lower().replace("’", "'")) for word in words)


def sample_texts(texts: Iterable[str], size: int) -> list[str]:
    """Distinct texts, drawn by hash: one pass, bounded memory, and no effect of the order."""
    heap: list[tuple[int, str]] = []
    kept: set[str] = set()
    for text in texts:
        if text not in kept:
            digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
            heapq.heappush(heap, (int.from_bytes(digest), text))
            kept.add(text)
            if len(heap) > size:
                kept.remove(heapq.heappop(heap)[1])
    return [text for _, text in sorted(heap)]


def sample_clauses(texts: Iterable[str], size: int) -> list[Clause]:
    turns = sample_texts(texts, 4 * size)
    clauses = (" ".join(normalise(words)) for turn in turns for words in split_clauses(turn))
    return [tuple(clause.split(" ")) for clause in sample_texts(clauses, size)]
