"""Splits the target set into the folds of cross-validation."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from pydantic import BaseModel

from dialsweep.data.copies import Originals, Wordings, wordings
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.data.label_names import Label, labels_of
from dialsweep.storage.files import fingerprint

NEVER = -1
"""The fold of a dialogue that is always trained on."""


class Folds(BaseModel):
    """The fold of each dialogue of the target set. Every trial and the baseline get the same."""

    of_dialogues: list[int] = []
    suggested: list[int] = []
    """The dialogues that `suggest` picked for being hard. They rank trials, and score no model."""
    never_held_out: int = 0
    """How many labelled turns are in no fold."""
    unscored: list[str] = []
    """The labels that only those turns have. They are learnt, and no score says how well."""

    @property
    def count(self) -> int:
        return max(self.of_dialogues, default=NEVER) + 1


def _groups(target: list[Wordings], copies: Iterable[tuple[Wordings, Wordings]]) -> list[str]:
    """For each dialogue, a name that it shares with its copies and that depends on text alone."""
    members = {each: {each} for each in target}
    for first, second in copies:
        if members[first] is not members[second]:
            joined = members[first] | members[second]
            members |= dict.fromkeys(joined, joined)
    names = {each: fingerprint(sorted(each)) for each in members}
    return [min(map(names.__getitem__, members[each])) for each in target]


def make_folds(target: DialogueSet, train: DialogueSet, count: int) -> Folds:
    """Deals whole dialogues into at most `count` folds, with the copies of one together.

    The folds are alike in their rare labels and in size. A dialogue is never held out if training
    would then have no example of one of its labels, or if the training set has it too.
    """
    originals = Originals(target)
    copies = ((wordings(each), other) for each in target for other, _ in originals.copied_in(each))
    keys = _groups(list(map(wordings, target)), copies)
    learnt = set[Wordings]()
    for dialogue in (each for each in train if any(turn.is_labeled for turn in each.turns)):
        learnt |= {wordings(dialogue), *(each for each, _ in originals.copied_in(dialogue))}
    turns, labels, fixed = Counter[str](), defaultdict[str, set[Label]](set), set[str]()
    for key, dialogue in zip(keys, target, strict=True):
        turns[key] += sum(turn.is_labeled for turn in dialogue.turns)
        labels[key].update(*map(labels_of, dialogue.turns))
        fixed |= {key} if wordings(dialogue) in learnt else set()
    spread = Counter(label for own in labels.values() for label in own)

    def rarest(key: str) -> tuple[int, Label]:
        return min(((spread[each], each) for each in labels[key]), default=(len(keys), ("", "")))

    fold_of = dict.fromkeys(keys, NEVER)
    sizes, shares = [0] * count, Counter[tuple[int, Label]]()
    for key in sorted((+turns).keys() - fixed, key=lambda k: (rarest(k), k)):
        new = [label for label in labels[key] if label not in train.labels]
        # A fold may not take the last example of a new label that the other folds could learn from.
        free = [n for n in range(count) if all(shares[n, each] + 1 < spread[each] for each in new)]
        if free:
            label = rarest(key)[1]
            fold = min(free, key=lambda n: (shares[n, label], sizes[n]))
            fold_of[key], sizes[fold] = fold, sizes[fold] + turns[key]
            shares.update((fold, each) for each in labels[key])

    numbers = {fold: at for at, fold in enumerate(sorted({*fold_of.values(), NEVER}), NEVER)}
    scored = {label for (_, label), times in shares.items() if times}
    return Folds(
        of_dialogues=[numbers[fold_of[key]] for key in keys],
        never_held_out=sum(turns[key] for key, fold in fold_of.items() if fold == NEVER),
        unscored=sorted({name for _, name in spread.keys() - scored}),
    )
