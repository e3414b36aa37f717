"""Chooses the unlabelled turns whose labels would teach a model the most."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from dialsweep.core.dialogue import Dialogue, Json, Turn
from dialsweep.data.dialogue_set import plain_text, text_key
from dialsweep.models.labeling import label_turns
from dialsweep.models.running import Runner
from dialsweep.serving.standalone import label_probabilities

Floats = NDArray[np.float32]
_Wording = tuple[str, str]  # a turn's speaker and its plain text

MAX_COUNT = 2000
POOL_TURNS = 8000
"""The model reads about this many turns. A larger unlabelled set is sampled by its text."""
_SHORTLIST = 4000  # the similarities of so many turns take 64 MB


@dataclass(frozen=True)
class Suggestion:
    """A turn to ask the user about, with what the model says of it."""

    dialogue: Dialogue
    index: int
    guess: Json
    """The turn as `predict` gives it."""


class _Candidate(NamedTuple):
    """The most doubted of the turns that have the same words."""

    doubt: float
    """How many of its labels the model expects to get wrong."""
    dialogue: Dialogue
    at: int
    answer: Floats
    """The logarithm of each label's probability."""


def _wording(turn: Turn) -> _Wording:
    return turn.speaker, plain_text(turn.text)


def _pool(dialogues: Iterable[Dialogue]) -> list[Dialogue]:
    ordered = heapq.nsmallest(POOL_TURNS, dialogues, key=text_key)
    turns = np.cumsum([len(each.turns) for each in ordered])
    return ordered[: turns.searchsorted(POOL_TURNS) + 1]


def _word_likeness(texts: list[str], labeled: list[str]) -> tuple[Floats, Floats]:
    """How alike each two texts are worded, and how like each is to its nearest labelled one."""
    # Pieces of words need no tokenizer, and so suit scripts that are written without spaces too.
    pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), dtype=np.float32)
    vectors = pieces.fit_transform(texts)
    known = (vectors @ pieces.transform(labeled).T).toarray()
    return (vectors @ vectors.T).toarray(), known.max(axis=1)


def _answer_likeness(turns: list[_Candidate]) -> Floats:
    """How alike the model answers each two turns. This takes in their context and their speaker."""
    answers = np.stack([each.answer for each in turns])
    answers -= answers.mean(axis=0)
    answers = normalize(answers, copy=False)
    return answers @ answers.T


def covering(alike: Floats, weights: Floats, count: int) -> list[int]:
    """Picks the items that stand for the most weight, the best first (greedy facility location).

    An item stands for each other one as far as the two are `alike`. Only the nearest pick counts,
    so a second item of the same kind gains little.
    """
    covered = np.zeros(len(weights), np.float32)

    def entry(at: int) -> tuple[float, int]:
        return -float((alike[at] - covered).clip(min=0) @ weights), at

    # A gain only ever falls, so an item whose fresh gain still leads the queue is the best.
    queue = sorted(map(entry, range(len(weights))))
    picked: list[int] = []
    while queue and len(picked) < count:
        fresh = entry(at := heapq.heappop(queue)[1])
        if queue and fresh > queue[0]:
            heapq.heappush(queue, fresh)
        else:
            picked.append(at)
            covered = np.maximum(covered, alike[at])
    return picked


def _shortlist(
    runner: Runner, pool: list[Dialogue], answered: set[_Wording]
) -> tuple[list[_Candidate], Floats]:
    """A candidate for each of the first wordings, and the sum of the doubts of its turns.

    The pool is in the order of a hash, so its start is a fair sample. The most doubted turns would
    not be, and a model in a new domain is often wrong where it is sure.
    """
    head = runner.model.turn_head
    assert head
    best: dict[_Wording, _Candidate] = {}
    doubts: dict[_Wording, float] = {}
    for reading in runner.read(pool, labeled=False):
        shares = label_probabilities(reading.logits[runner.model.heads.index(head)], head.single)
        for row, own in zip(reading.batch.rows, shares.astype(np.float32), strict=True):
            dialogue, at = pool[row.dialogue], row.turn - row.first_turn
            key, doubt = _wording(dialogue.turns[at]), float(np.minimum(own, 1 - own).sum())
            if key[1] and key not in answered and (key in best or len(best) < _SHORTLIST):
                doubts[key] = doubts.get(key, 0) + doubt
                if key not in best or doubt > best[key].doubt:
                    best[key] = _Candidate(doubt, dialogue, at, np.log(own.clip(min=1e-6)))
    return list(best.values()), np.array(list(doubts.values()), np.float32)


def _labeled(dialogues: Iterable[Dialogue]) -> list[_Wording]:
    turns = (turn for each in dialogues for turn in each.turns if turn.acts is not None)
    return list(dict.fromkeys(map(_wording, turns)))


def suggestions(
    runner: Runner,
    unlabeled: Iterable[Dialogue],
    train: Iterable[Dialogue],
    target: Iterable[Dialogue],
    count: int,
) -> list[Suggestion]:
    """At most `count` turns that stand for what the model doubts and has seen nothing like.

    No two have the same words, and none has the words of a labelled turn of `target`. The result
    depends on neither the order of the unlabelled dialogues nor any labels that they have.
    """
    pool, answered = _pool(each.without_labels() for each in unlabeled), _labeled(target)
    turns, doubts = _shortlist(runner, pool, set(answered))
    if not turns:
        return []
    seen = [text for _, text in (answered + _labeled(_pool(train)))[:_SHORTLIST]]
    texts = [plain_text(each.dialogue.turns[each.at].text) for each in turns]
    worded, familiar = _word_likeness(texts, seen)
    weights = doubts * (1 - familiar).clip(min=0)
    picked = [turns[at] for at in covering((worded + _answer_likeness(turns)) / 2, weights, count)]
    dialogues = list(dict.fromkeys(each.dialogue for each in picked))
    guesses = dict(zip(dialogues, label_turns(runner, dialogues, False), strict=True))
    return [Suggestion(own, at, guesses[own][at]) for _, own, at, _ in picked]
