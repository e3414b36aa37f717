"""Finds the turns that two sets share because one holds a copy of the other's dialogue.

A copy is seldom exact. A log has whole chats of which a test set has single utterances, and a table
from `suggest` has a few turns of a longer dialogue. Yet equal words alone prove nothing, since a
bot's prompts and its users' stock answers recur in dialogues that have nothing else in common.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.data.dialogue_set import plain_text

Wordings = frozenset[str]

_COPIED_SHARE = 0.9  # of the shorter dialogue's text
_STOCK_BYTES = 15  # a shorter text, such as "yes please", recurs by chance
_STOCK_DIALOGUES = 10  # a sentence that stands in more dialogues says nothing of any one of them
_PUNCTUATION = re.compile("[.,!?;:'\"’“”…。，！？、]")


def wording(turn: Turn) -> str:
    """A turn's text, apart from its letter case, spacing and punctuation."""
    return plain_text(_PUNCTUATION.sub(" ", turn.text))


def wordings(dialogue: Dialogue) -> Wordings:
    return frozenset(map(wording, dialogue.turns))


def _size(texts: Wordings) -> int:
    """Counts bytes, so that a Chinese character weighs as much as a short word."""
    return sum(len(text.encode()) for text in texts)


class Originals:
    """The dialogues of some sets, kept in memory so that copies can be looked for in other sets.

    Two dialogues are copies if the longer has nearly all the turns of the shorter, and those are
    more than a stock phrase. Ids, speakers, labels and the order of the turns make no difference.
    """

    def __init__(self, dialogues: Iterable[Dialogue]) -> None:
        self._all = set(map(wordings, dialogues))
        self._with_text: defaultdict[str, list[Wordings]] = defaultdict(list)
        for original in self._all:
            for text in original:
                self._with_text[text].append(original)

    def __contains__(self, whole: Wordings) -> bool:
        return whole in self._all

    def copied_in(self, dialogue: Dialogue) -> Iterator[tuple[Wordings, Wordings]]:
        """Each original of which `dialogue` is a copy, with the turns that the two share."""
        own = wordings(dialogue)
        holders = (self._with_text.get(text, ()) for text in own)
        candidates = {each for some in holders if len(some) <= _STOCK_DIALOGUES for each in some}
        for original in candidates | (self._all & {own}):
            shorter = min(_size(own), _size(original))
            if _size(shared := own & original) >= max(_STOCK_BYTES, _COPIED_SHARE * shorter):
                yield original, shared
