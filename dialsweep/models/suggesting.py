"""Chooses the unlabelled turns whose labels would teach a model the most."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from dialsweep.core.dialogue import Dialogue, Json, Turn
from dialsweep.data.dialogue_set import plain_text, text_key
from dialsweep.models.predictor import Predictor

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

    @property
    def turn(self) -> Turn:
        return self.dialogue.turns[self.index]


def _wording(turn: Turn) -> _Wording:
    return turn.speaker, plain_text(turn.text)


def _pool(dialogues: Iterable[Dialogue]) -> list[Dialogue]:
    ordered = heapq.nsmallest(POOL_TURNS, dialogues, key=text_key)
    turns = np.cumsum([len(each.turns) for each in ordered])
    return ordered[: turns.searchsorted(POOL_TURNS) + 1]


def _doubt(suggestion: Suggestion) -> float:
    """How many of the turn's labels the model expects to get wrong."""
    return sum(min(p, 1 - p) for p in suggestion.guess["probabilities"].values())


def _word_likeness(texts: list[str], labeled: list[str]) -> tuple[Floats, Floats]:
    """How alike each two texts are worded, and how like each is to its nearest labelled one."""
    # Pieces of words need no tokenizer, and so suit scripts that are written without spaces too.
    pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), dtype=np.float32)
    vectors = pieces.fit_transform(texts)
    known = (vectors @ pieces.transform(labeled).T).toarray()
    return (vectors @ vectors.T).toarray(), known.max(axis=1)


def _answer_likeness(turns: list[Suggestion]) -> Floats:
    """How alike the model answers each two turns. This takes in their context and their speaker."""
    rows = [list(each.guess["probabilities"].values()) for each in turns]
    answers = np.log(np.array(rows, np.float32).clip(min=1e-6))
    answers = normalize(answers - answers.mean(axis=0))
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


def _by_wording(predictor: Predictor, pool: list[Dialogue]) -> dict[_Wording, list[Suggestion]]:
    """The turns that the model labels, with those that have the same words together."""
    groups: dict[_Wording, list[Suggestion]] = {}
    for dialogue, said in zip(pool, predictor.stream(pool, probabilities=True), strict=True):
        for index, (turn, guess) in enumerate(zip(dialogue.turns, said["turns"], strict=True)):
            if "probabilities" in guess and turn.text.strip():
                groups.setdefault(_wording(turn), []).append(Suggestion(dialogue, index, guess))
    return groups


def _labeled(dialogues: Iterable[Dialogue]) -> list[_Wording]:
    turns = (turn for each in dialogues for turn in each.turns if turn.acts is not None)
    return list(dict.fromkeys(map(_wording, turns)))


def suggestions(
    predictor: Predictor,
    unlabeled: Iterable[Dialogue],
    train: Iterable[Dialogue],
    target: Iterable[Dialogue],
    count: int,
) -> list[Suggestion]:
    """At most `count` turns that stand for what the model doubts and has seen nothing like.

    No two have the same words, and none has the words of a labelled turn of `target`. The result
    depends on neither the order of the unlabelled dialogues nor any labels that they have.
    """
    groups = _by_wording(predictor, _pool(each.without_labels() for each in unlabeled))
    for wording in (answered := _labeled(target)):
        groups.pop(wording, None)
    if not groups:
        return []
    # The pool is in the order of a hash, so its start is a fair sample. The most doubted turns
    # would not be, and a model in a new domain is often wrong where it is sure.
    shortlist = list(groups.values())[:_SHORTLIST]
    turns = [max(same, key=_doubt) for same in shortlist]
    seen = [text for _, text in (answered + _labeled(_pool(train)))[:_SHORTLIST]]
    worded, familiar = _word_likeness([plain_text(each.turn.text) for each in turns], seen)
    doubts = np.array([sum(map(_doubt, same)) for same in shortlist], np.float32)
    weights = doubts * (1 - familiar).clip(min=0)
    return [turns[at] for at in covering((worded + _answer_likeness(turns)) / 2, weights, count)]
