"""The linear baseline: what a user would get in a few seconds without a sweep.

It is one logistic regression for each turn label, on the TF-IDF of the words and word pairs of the
turn and, at half weight, of the turn before, and on the speaker. It reads whole words and not an
encoder's tokens, so a tokenizer that does not suit the text cannot weaken it.

With thousands of labels, fitting each on every turn would take hours. A label then learns from its
own turns and a shortlist of the others, and keeps only its largest weights. No word is left out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse, special

from dialsweep.batches.examples import Examples
from dialsweep.batches.sampling import generator
from dialsweep.batches.shards import Corpus, Ints
from dialsweep.core.scoring import Item
from dialsweep.serving.standalone import Floats
from dialsweep.settings.recipe import Recipe
from dialsweep.stages.baseline import Baseline, BaselineModel, TrainingPart, having, places
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.job import Job, Stored
from dialsweep.stages.labeler import Answers
from dialsweep.stages.stage import register_stage
from dialsweep.storage.location import Location
from dialsweep.tasks.task import Labels
from dialsweep.training.predictions import Prediction, label_candidates
from dialsweep.training.tensors import load_tensors, save_tensors

if TYPE_CHECKING:
    from sklearn.feature_extraction.text import TfidfVectorizer

C = 30
EARLIER_TURN_WEIGHT = 0.5
MOST_NEGATIVES = 1_000_000
"""The labels' shortlists have equal shares of so many turns. This bounds the time."""
_NEGATIVES_A_TURN = 10  # a shortlist has so many more for each turn that has the label
MOST_WEIGHTS = 2_000_000
"""Each label keeps an equal share of these, without its smallest. This bounds the size."""
_CERTAIN = 20.0  # the logit of a label that every training turn has
_CENTRE_TURNS = 20  # nearness to a label is measured against so many of its turns
_CHUNK = 1024  # examples that are scored at once


def _tf_idf(terms: list[int] | None = None) -> "TfidfVectorizer":
    """Reads a turn as an array of its words' hashes. A pair has the first in its upper half."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    def words_and_pairs(words: Ints) -> list[int]:
        return words.tolist() + (words[:-1] << 32 | words[1:]).tolist()

    return TfidfVectorizer(analyzer=words_and_pairs, vocabulary=terms)


def _words(corpus: Corpus, examples: Examples, back: int = 0) -> Iterator[Ints]:
    """Those of each example's turn, or of the turn that stands `back` turns before it."""
    for index, turn, first in examples[:, :3].tolist():
        shard, at = corpus.shards[index], turn - back
        start, stop = shard.token_offsets[at : at + 2] if at >= first else (0, 0)
        yield shard.tokens[start:stop].astype(np.int64)


def _features(tf_idf: "TfidfVectorizer", corpus: Corpus, examples: Examples) -> sparse.csr_array:
    speakers = [[corpus.shards[s].speakers[turn]] for s, turn in examples[:, :2].tolist()]
    own, earlier = (tf_idf.transform(_words(corpus, examples, back)) for back in (0, 1))
    blocks = [own, EARLIER_TURN_WEIGHT * earlier, sparse.csr_array(np.array(speakers, float))]
    return sparse.hstack(blocks, format="csr")


def _acts(corpus: Corpus, examples: Examples) -> list[list[str]]:
    return [corpus.shards[shard].acts[turn].as_py() for shard, turn in examples[:, :2].tolist()]


def _rows_by_label(labels: Sequence[str], acts: list[list[str]]) -> list[list[int]]:
    rows: dict[str, list[int]] = {label: [] for label in labels}
    for row, own in enumerate(acts):
        for act in rows.keys() & own:
            rows[act].append(row)
    return list(rows.values())


@dataclass
class LinearModel(BaselineModel):
    """The fitted baseline, which `Linear.fit` makes."""

    column = "acts"
    labels: list[str]
    single: bool
    tf_idf: "TfidfVectorizer"
    weights: sparse.csr_array
    """[features, labels]"""
    biases: NDArray[np.float32]
    at_least_one: bool = False
    threshold: float = 0.5

    def answers(self, corpus: Corpus, examples: Examples) -> Answers:
        features = _features(self.tf_idf, corpus, examples).astype(np.float32)
        probabilities = special.expit((features @ self.weights).toarray() + self.biases)
        if self.single:
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return Answers(places(examples), probabilities, None)

    def judge(self, corpus: Corpus, examples: Examples) -> list[Prediction]:
        rule, rows = {k: getattr(self, k) for k in ("single", "threshold", "at_least_one")}, []
        for chunk in (examples[at : at + _CHUNK] for at in range(0, len(examples), _CHUNK)):
            shares = self.answers(corpus, chunk).probabilities
            for place, acts, own in zip(places(chunk), _acts(corpus, chunk), shares, strict=True):
                said = label_candidates("act", self.labels, own, rule, is_empty=False)
                gold = [Item("act", act) for act in acts]
                rows.append(Prediction(place[0], gold, said, self.threshold))
        return rows

    def save(self, file: Location) -> None:
        indices, indptr = sparse.safely_cast_index_arrays(self.weights)
        arrays = {"data": self.weights.data, "indices": indices, "indptr": indptr}
        terms = self.tf_idf.get_feature_names_out().astype(np.int64)
        arrays |= {"terms": terms, "idf": self.tf_idf.idf_, "biases": self.biases}
        keys = "task", "speakers", "labels", "single", "at_least_one", "threshold"
        fields = {key: getattr(self, key) for key in keys}
        tensors = {key: torch.from_numpy(each) for key, each in arrays.items()}
        save_tensors(file, tensors, {"model": fields, "shape": self.weights.shape})


def _shortlist(nearness: Floats, own: list[int], others: int) -> Floats:
    """How many times each turn counts for a label, which its `own` turns have.

    Half of the `others` are the nearest turns. The rest are drawn at random and stand for all that
    are left out; without that weight, the label would be said far too readily.
    """
    half, counts = others // 2, np.zeros(len(nearness))
    drawn = generator(own[0], "negatives").choice(len(nearness), half, replace=False)
    counts[drawn] = len(nearness) / half
    nearness[own] = np.inf
    counts[np.argpartition(-nearness, len(own) + half)[: len(own) + half]] = 1
    return counts


def _fit_label(
    features: sparse.csr_array, wanted: NDArray[np.bool_], weights: Floats, most: int
) -> tuple[sparse.csr_array, float]:
    """One label's `most` largest weights as a row, and its bias."""
    from sklearn.linear_model import LogisticRegression

    if wanted.all() or not wanted.any():
        return sparse.csr_array((1, features.shape[1])), _CERTAIN if wanted.any() else -_CERTAIN
    # The solver's time grows with the number of columns, and a shortlist uses few of them.
    used, columns = np.unique(features.indices, return_inverse=True)
    narrow = sparse.csr_array((features.data, columns.astype("i4"), features.indptr.astype("i4")))
    fitted = LogisticRegression(C=C, solver="liblinear", random_state=0).fit(
        narrow, wanted, weights
    )
    kept = np.argsort(-np.abs(fitted.coef_[0]))[:most]
    row = fitted.coef_[0, kept], used[kept], [0, len(kept)]
    return sparse.csr_array(row, (1, features.shape[1])), fitted.intercept_[0]


class Linear(Baseline):
    name = "linear"
    title = "linear baseline"
    version = 4

    def applies(self, task: str, labels: Labels) -> bool:
        return bool(labels.acts)

    def fit(self, parts: Sequence[TrainingPart], labels: Labels, recipe: Recipe) -> LinearModel:
        """A label that no example has is never said. The threshold is left at one half."""
        chosen = [(each.corpus, having("acts", each.corpus, each.examples)) for each in parts]
        weights = np.repeat([float(each.weight) for each in parts], [len(e) for _, e in chosen])
        chosen = [each for each in chosen if len(each[1])]
        tf_idf = _tf_idf().fit(words for each in chosen for words in _words(*each))
        features = sparse.csr_array(sparse.vstack([_features(tf_idf, *each) for each in chosen]))
        by_term, names, fitted = features.T.tocsr(), list(labels.acts), []
        for own in _rows_by_label(names, [acts for each in chosen for acts in _acts(*each)]):
            counts, others = weights, MOST_NEGATIVES // len(names) + _NEGATIVES_A_TURN * len(own)
            if own and len(weights) > len(own) + others:
                terms = features[own[:: len(own) // _CENTRE_TURNS + 1]]
                counts = weights * _shortlist(terms.data @ by_term[terms.indices], own, others)
            rows, most = np.flatnonzero(counts), MOST_WEIGHTS // len(names)
            fitted.append(_fit_label(features[rows], np.isin(rows, own), counts[rows], most))
        matrix = sparse.vstack([row for row, _ in fitted], dtype=np.float32).T.tocsr()
        biases = np.array([bias for _, bias in fitted], np.float32)
        single, always = recipe.model.labels == "single", labels.is_always_labeled
        return LinearModel(
            recipe.task, labels.speakers, names, single, tf_idf, matrix, biases, always
        )

    def labeler(self, stored: Stored) -> LinearModel:
        tensors, description = load_tensors(stored.file(self.file))
        arrays = {key: each.numpy() for key, each in tensors.items()}
        tf_idf = _tf_idf(arrays["terms"].tolist())
        tf_idf.idf_ = arrays["idf"]
        parts = arrays["data"], arrays["indices"], arrays["indptr"]
        weights = sparse.csr_array(parts, tuple(description["shape"]))
        fields = description["model"]
        return LinearModel(**fields, tf_idf=tf_idf, weights=weights, biases=arrays["biases"])

    def seconds(self, load: Workload) -> float:
        """The rates are those of one core, for reading a word, for each label and for solving."""
        words = load.train.tokens + (load.sets["target"].tokens if "target" in load.sets else 0)
        passes = min(load.labels, _NEGATIVES_A_TURN + MOST_NEGATIVES / load.train.examples)
        return 1 + self.fits(load) * (1e-5 * words + 4e-3 * load.labels + 5e-7 * words * passes)

    def stored_bytes(self, job: Job) -> float:
        terms = 2 * sum(each.counts["tokens"] for key, each in job.shards.items() if key != "dev")
        labels = len(job.prepared.labels(job.config.task).acts)
        return 24 * terms + 8 * min(MOST_WEIGHTS, 2 * terms * labels)


register_stage(Linear())
