"""The linear model: what a user gets in seconds from scikit-learn.

It shares no code with the baseline inside a sweep, so that a change there cannot move this one.
"""

import time
from collections.abc import Callable
from itertools import compress

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from benchmarks.shifts.cell import SCORED_SETS, Cell
from benchmarks.shifts.predictions import Example, decide_on_dev, labels_of, targets
from dialsweep.core.dialogue import Json

_DEV_WEIGHT = 5
_FOLDS = 4


def _fit(train: list[Example], labels: list[str]) -> Callable[[list[Example]], np.ndarray]:
    """Returns the function that gives the [examples, labels] probabilities."""
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]", sublinear_tf=True)
    words.fit([each.text for each in train])

    def features(examples: list[Example]) -> sparse.csr_matrix:
        own = words.transform([each.text for each in examples])
        previous = words.transform([each.previous for each in examples])
        speaker = np.array([[each.speaker == "user"] for each in examples], float)
        return sparse.hstack([own, previous / 2, speaker], format="csr")

    model = OneVsRestClassifier(LogisticRegression(C=30, solver="liblinear", random_state=0))
    model.fit(features(train), targets(train, labels))
    return lambda examples: model.predict_proba(features(examples))


def run_linear(cell: Cell) -> Json:
    train, started = cell.examples["train"], time.monotonic()
    predict = _fit(train, labels_of(train))
    seconds = time.monotonic() - started
    probabilities = {key: predict(cell.examples[key]) for key in SCORED_SETS}
    cell.store("linear", decide_on_dev(train, cell.examples["dev"], probabilities))
    return {"models": ["linear"], "seconds": seconds}


def run_linear_with_dev(cell: Cell) -> Json:
    """It also trains on dev, as a sweep does. Its answers for dev are cross-validated."""
    train, dev, started = cell.examples["train"], cell.examples["dev"], time.monotonic()
    labels, folds = labels_of(train), np.array([each.dialogue % _FOLDS for each in dev])
    on_dev = np.empty((len(dev), len(labels)))
    for fold in set(folds):
        seen, unseen = (list(compress(dev, kept)) for kept in (folds != fold, folds == fold))
        on_dev[folds == fold] = _fit(train + seen * _DEV_WEIGHT, labels)(unseen)
    on_test = _fit(train + dev * _DEV_WEIGHT, labels)(cell.examples["test"])
    cell.store(cell.method, decide_on_dev(train, dev, {"dev": on_dev, "test": on_test}))
    return {"models": [cell.method], "seconds": time.monotonic() - started}
