"""The noun phrases that pretraining masks, and the verbs that PMO perturbs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from dialsweep.phrases.found import Phrases
from dialsweep.phrases.tagger import tag

__all__ = ["Phrases", "phrase_finder"]


def _tag_all(texts: Sequence[str]) -> list[Phrases]:
    return [tag(text) for text in texts]


def phrase_finder(
    method: Literal["tagger", "induced"], texts: Iterable[str]
) -> Callable[[Sequence[str]], list[Phrases]]:
    """A function from a batch of turns to their phrases.

    `texts` is every turn of the corpus. "induced" reads it once, and "tagger" not at all.
    """
    if method == "tagger":
        return _tag_all
    from dialsweep.phrases.induced import Budget, induce

    return induce(texts, Budget())
