"""Numbers that stand where labels do, and are no labels: multi-hot vectors, and -1 for "none".

One cell does not tell: `[0, 1]` may be two label ids, and -1 a negative sentiment. So the
dialogues from the first such cell on are held back until the whole source has been read.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.messages.errors import InputError
from dialsweep.readers.values import Flags, distinct

_UNLABELED = {"-1", "-1.0", "-100"}  # of scikit-learn and `datasets`, of pandas, and of PyTorch


def with_real_labels(dialogues: Iterator[Dialogue], known: Collection[str]) -> Iterator[Dialogue]:
    """`known` is the labels of the model or of earlier sets."""
    seen: set[tuple[str, ...]] = set()
    for dialogue in dialogues:
        labels = [turn.acts for turn in dialogue.turns if turn.acts]
        if any(isinstance(acts, Flags) or _UNLABELED.intersection(acts) for acts in labels):
            yield from _settled([dialogue, *dialogues], seen, known)
        else:
            seen.update(labels)
            yield dialogue


def _settled(
    dialogues: list[Dialogue], seen: set[tuple[str, ...]], known: Collection[str]
) -> Iterator[Dialogue]:
    turns = [turn for each in dialogues for turn in each.turns]
    cells = [*seen, *(turn.acts for turn in turns if turn.acts)]
    widths = {len(acts) if isinstance(acts, Flags) else 0 for acts in cells}
    names = {name for acts in cells for name in acts}
    dropped = _no_classes(names, known, turns)

    def settled(turn: Turn) -> Turn:
        acts = turn.acts
        if isinstance(acts, Flags) and len(widths) == 1:
            return replace(turn, acts=distinct(str(at) for at, on in enumerate(acts) if on == "1"))
        if isinstance(acts, Flags) and len(set(acts)) < len(acts):
            raise InputError(
                f"{turn.given.place}: the labels are {len(acts)} zeros and ones, unlike those of "
                "other rows. Give every row one number for each label, or write the labels' names."
            )
        return replace(turn, acts=distinct(set(acts) - dropped) or None) if acts else turn

    return (replace(each, turns=tuple(map(settled, each.turns))) for each in dialogues)


def _no_classes(names: set[str], known: Collection[str], turns: Iterable[Turn]) -> set[str]:
    """The names that mean "unlabelled". On a scale such as -2 to 2, or -1 and 1, -1 is a class."""
    others = {name.removesuffix(".0") for name in {*names, *known} - _UNLABELED}
    if others == {"1"} or any(re.fullmatch(r"-\d+", name) for name in others):
        return set()
    if others == {"0", "1"} and (doubtful := (names & _UNLABELED) - {"-100"}):
        if known:
            return _UNLABELED.difference(known)
        place = next(turn.given.place for turn in turns if doubtful.intersection(turn.acts or ()))
        raise InputError(
            f"{place}: the labels are -1, 0 and 1, so -1 could be a class or mean that the row is "
            "unlabelled. If it is a class, give it a name such as `negative`. If not, leave it out."
        )
    return _UNLABELED
