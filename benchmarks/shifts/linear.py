"""The linear model: what a user gets in seconds from scikit-learn.

It shares no code with the baseline inside a sweep, so that a change there cannot move this one.
"""

import time

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from benchmarks.shifts.cell import SCORED_SETS, Cell
from benchmarks.shifts.predictions import Example, decide_on_dev, labels_of, targets
from dialsweep.dialogue import Json


def run_linear(cell: Cell) -> Json:
    train, started = cell.examples["train"], time.monotonic()
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]", sublinear_tf=True)
    words.fit([each.text for each in train])

    def features(examples: list[Example]) -> sparse.csr_matrix:
        own = words.transform([each.text for each in examples])
        previous = words.transform([each.previous for each in examples])
        speaker = np.array([[each.speaker == "user"] for each in examples], float)
        return sparse.hstack([own, previous / 2, speaker], format="csr")

    model = OneVsRestClassifier(LogisticRegression(C=30, solver="liblinear", random_state=0))
    model.fit(features(train), targets(train, labels_of(train)))
    seconds = time.monotonic() - started
    probabilities = {key: model.predict_proba(features(cell.examples[key])) for key in SCORED_SETS}
    cell.store("linear", decide_on_dev(train, cell.examples["dev"], probabilities))
    return {"models": ["linear"], "seconds": seconds}
