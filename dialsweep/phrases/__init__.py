"""The noun phrases that pretraining masks, and the verbs that PMO perturbs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from dialsweep.messages.errors import InputError
from dialsweep.phrases.clauses import sample_texts
from dialsweep.phrases.found import Phrases
from dialsweep.phrases.induced import Budget, induce
from dialsweep.phrases.language import can_be_tagged
from dialsweep.phrases.tagger import tag_all

__all__ = ["Phrases", "phrase_finder"]


def phrase_finder(
    method: Literal["tagger", "induced"], texts: Iterable[str]
) -> Callable[[Sequence[str]], list[Phrases]]:
    """A function from a batch of turns to their phrases. `texts` is every turn of the corpus."""
    if method == "induced":
        return induce(texts, Budget())
    if not can_be_tagged(sample_texts(texts, 1000)):
        raise InputError(
            "Much of the pretraining text is neither English nor Chinese, which are all that the "
            "taggers know. Set `pretrain.noun_phrases: induced`, which learns phrases in any "
            "language, and leave out the objective `pmo`, which needs tagged verbs."
        )
    return tag_all
