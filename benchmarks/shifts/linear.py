"""What a user gets in seconds from scikit-learn and CRFsuite: a linear model, and a CRF for slots.

They share no code with the baselines inside a sweep, so that a change there cannot move them.
"""

import re
import time
from itertools import compress

import numpy as np
import pycrfsuite
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from benchmarks.shifts.cell import Cell
from benchmarks.shifts.predictions import TARGET_WEIGHT, Decider, Example, labels_of, targets
from dialsweep.core.dialogue import Json

_FOLDS = 4
_WORD = re.compile(r"\w+|[^\w\s]")


def _probabilities(train: list[Example], labels: list[str], scored: list[Example]) -> np.ndarray:
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=_WORD.pattern, sublinear_tf=True)
    words.fit([each.text for each in train])

    def features(examples: list[Example]) -> sparse.csr_matrix:
        own = words.transform([each.text for each in examples])
        previous = words.transform([each.previous for each in examples])
        speaker = np.array([[each.speaker == "user"] for each in examples], float)
        return sparse.hstack([own, previous / 2, speaker], format="csr")

    model = OneVsRestClassifier(LogisticRegression(C=30, solver="liblinear", random_state=0))
    return model.fit(features(train), targets(train, labels)).predict_proba(features(scored))


def _acts(old: list[Example], new: list[Example], scored: list[Example]) -> list[list]:
    """The threshold is the best one in a cross-validation over the new domain's labels."""
    decider, threshold = Decider.of(old + new), 0.5
    labels = decider.labels
    if new and not decider.at_most_one:
        folds = np.array([each.dialogue % _FOLDS for each in new])
        held_out = np.empty((len(new), len(labels)))
        for fold in set(folds):
            seen, unseen = (list(compress(new, kept)) for kept in (folds != fold, folds == fold))
            held_out[folds == fold] = _probabilities(old + seen * TARGET_WEIGHT, labels, unseen)
        threshold = decider.best_threshold(held_out, new)
    return decider.decide(_probabilities(old + new * TARGET_WEIGHT, labels, scored), threshold)


def _word_features(example: Example) -> list[list[str]]:
    words = _WORD.findall(example.text)
    padded = ["", "", *map(str.lower, words), "", ""]
    before = [f"before={word}" for word in _WORD.findall(example.previous.lower())]
    features = []
    for at, word in enumerate(words):
        shape = re.sub(r"\d", "0", re.sub("[a-z]+", "x", re.sub("[A-Z]+", "X", word)))
        own = [f"shape={shape}", f"starts={word[:3].lower()}", f"ends={word[-3:].lower()}"]
        near = [f"{offset}={each}" for offset, each in enumerate(padded[at : at + 5], -2)]
        features.append(own + near + before)
    return features


def _tags(example: Example) -> list[str]:
    words = [word.span() for word in _WORD.finditer(example.text)]
    tags = ["O"] * len(words)
    for label, start, end in example.slots or ():
        inside = [at for at, (a, b) in enumerate(words) if a < end and b > start]
        for at in inside:
            tags[at] = f"{'B' if at == inside[0] else 'I'}-{label}"
    return tags


def _slots(train: list[Example], scored: list[Example], file: str) -> list[list]:
    trainer = pycrfsuite.Trainer("lbfgs", {"c1": 0.05, "c2": 0.05, "max_iterations": 100}, False)
    for each in train:
        trainer.append(_word_features(each), _tags(each))
    trainer.train(file)
    tagger, given = pycrfsuite.Tagger(), []
    with tagger.open(file):
        for each in scored:
            tags, slots = tagger.tag(_word_features(each)), []
            for word, tag, before in zip(
                _WORD.finditer(each.text), tags, ["O", *tags], strict=False
            ):
                if tag == f"I{before[1:]}":
                    slots[-1][2] = word.end()
                elif tag != "O":
                    slots.append([tag[2:], *word.span()])
            given.append(slots)
    return given


def run_linear(cell: Cell) -> Json:
    old, new, scored = map(cell.examples, ("train", "target", "scored"))
    started, given = time.monotonic(), {}
    if labels_of(old):
        given["acts"] = _acts(old, new, scored)
    if any(each.slots for each in old):
        cell.folder.mkdir(parents=True, exist_ok=True)
        given["slots"] = _slots(old + new * TARGET_WEIGHT, scored, str(cell.folder / "crf"))
    return {"answers": {"Linear, or a CRF for slots": given}, "seconds": time.monotonic() - started}
