"""The linear baseline: what a user would get in a few seconds without a sweep.

It is one logistic regression for each turn label, on the TF-IDF of the words and word pairs of the
turn and, at half weight, of the turn before, and on the speaker. It reads whole words and not an
encoder's tokens, so a tokenizer that does not suit the text cannot weaken it.
"""

import time
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse, special

from dialsweep.batches.examples import DIALOGUE, Examples, turn_examples
from dialsweep.batches.sampling import sample_dialogues
from dialsweep.batches.shards import Corpus, Ints, Shard
from dialsweep.core.dialogue import Json
from dialsweep.core.scoring import Item, Tally
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.data.prepared import Prepared
from dialsweep.data.sharding import Shards
from dialsweep.stages.job import Finished, Job, StageContext, Stored, Work
from dialsweep.stages.labeler import Answers, Labeler, Place
from dialsweep.stages.stage import Events, Stage, register_stage
from dialsweep.tasks import TASKS
from dialsweep.training.loop import PROGRESS_SECONDS, Progress
from dialsweep.training.tensors import load_tensors, save_tensors
from dialsweep.training.thresholds import best_threshold, decide

C = 30
EARLIER_TURN_WEIGHT = 0.5
TARGET_WEIGHT = 5
"""A turn of `data.target` counts as this many turns of the training set."""
_MOST_WEIGHTS = 2e7  # past this, the rarest words and pairs are left out
_CERTAIN = 20.0  # the logit of a label that every training turn has
_FILE = "linear.safetensors"


def _terms(shard: Shard, turn: int) -> Ints:
    """A turn's words and word pairs. A pair has its first word's hash in its upper half."""
    words = shard.tokens[shard.token_offsets[turn] : shard.token_offsets[turn + 1]].astype(np.int64)
    return np.concatenate([words, words[:-1] << 32 | words[1:]])


def _documents(corpus: Corpus, examples: Examples, *, earlier: bool = False) -> list[Ints]:
    return [
        _terms(corpus.shards[shard], turn - earlier)
        if turn - earlier >= first
        else np.empty(0, int)
        for shard, turn, first in examples[:, :3].tolist()
    ]


def _acts(corpus: Corpus, examples: Examples) -> list[list[str]]:
    return [corpus.shards[shard].acts[turn].as_py() for shard, turn in examples[:, :2].tolist()]


def _places(examples: Examples) -> list[Place]:
    return [(number, turn - first, -1) for _, turn, first, _, number in examples.tolist()]


@dataclass(frozen=True)
class LinearModel(Labeler):
    labels: list[str]
    speakers: list[int]
    single: bool
    terms: Ints
    """Sorted, so that a term's column is found by a binary search."""
    idf: NDArray[np.float32]
    weights: NDArray[np.float32]
    """[features and then the bias, labels]"""
    threshold: float = 0.5

    def _tf_idf(self, documents: list[Ints]) -> sparse.csr_array:
        terms = np.concatenate(documents)
        rows = np.repeat(np.arange(len(documents)), [len(each) for each in documents])
        known = np.isin(terms, self.terms)
        columns, shape = self.terms.searchsorted(terms[known]), (len(documents), len(self.terms))
        matrix = sparse.csr_array((self.idf[columns], (rows[known], columns)), shape)
        lengths = np.sqrt(matrix.power(2).sum(axis=1)).clip(min=1e-9)
        return sparse.diags_array(1 / lengths) @ matrix

    def features(self, corpus: Corpus, examples: Examples) -> sparse.csr_array:
        speakers = [[corpus.shards[s].speakers[turn]] for s, turn in examples[:, :2].tolist()]
        blocks = [
            self._tf_idf(_documents(corpus, examples)),
            self._tf_idf(_documents(corpus, examples, earlier=True)) * EARLIER_TURN_WEIGHT,
            sparse.csr_array(np.array(speakers, np.float32)),
        ]
        return sparse.hstack(blocks, format="csr")

    def examples(self, corpus: Corpus, *, labeled: bool) -> Examples:
        return turn_examples(corpus, self.speakers, labeled=labeled)

    def answers(self, corpus: Corpus, examples: Examples) -> Answers:
        logits = self.features(corpus, examples) @ self.weights[:-1] + self.weights[-1]
        probabilities = special.expit(logits).astype(np.float32)
        if self.single:
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return Answers(_places(examples), probabilities, None)

    def gold(self, corpus: Corpus, examples: Examples) -> Answers:
        rows = [[label in acts for label in self.labels] for acts in _acts(corpus, examples)]
        return Answers(_places(examples), np.array(rows, np.float32), None)

    def tally(self, corpus: Corpus) -> Tally:
        examples = self.examples(corpus, labeled=True)
        said = decide(self.answers(corpus, examples).probabilities, self.threshold, self.single)
        right = ([Item("act", act) for act in acts] for acts in _acts(corpus, examples))
        ours = ([Item("act", self.labels[at]) for at in np.flatnonzero(row)] for row in said)
        return Tally.count(zip(examples[:, DIALOGUE].tolist(), right, ours, strict=True))


def _vocabulary(documents: list[Ints], labels: int) -> tuple[Ints, NDArray[np.float32]]:
    """The terms, and their smoothed inverse document frequencies."""
    terms, counts = np.unique(np.concatenate(list(map(np.unique, documents))), return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[: int(_MOST_WEIGHTS / (2 * labels))])
    return terms[kept], (np.log((1 + len(documents)) / (1 + counts[kept])) + 1).astype(np.float32)


def _fit(
    features: sparse.csr_array, wanted: NDArray[np.float32], counts: Ints
) -> NDArray[np.float32]:
    """One label's weights, and then its bias."""
    from sklearn.linear_model import LogisticRegression

    if wanted.min() == wanted.max():
        return np.array([0] * features.shape[1] + [_CERTAIN if wanted[0] else -_CERTAIN], "f4")
    fitted = LogisticRegression(C=C, solver="liblinear", random_state=0).fit(
        features, wanted, counts
    )
    return np.append(fitted.coef_, fitted.intercept_).astype(np.float32)


class Linear(Stage):
    name = "linear"

    def at_start(self, context: StageContext) -> list[Job]:
        config = context.config
        prepared = context.prepare(config)
        if not prepared.labels(config.task).acts:
            return []
        sets = {
            "train": prepared.sets.train,
            "target": prepared.sets.target,
            "dev": prepared.sets.dev,
        }
        shards = {
            key: self.tokenize(prepared, dialogue_set)
            for key, dialogue_set in sets.items()
            if dialogue_set
        }
        limit, keys = config.data.max_train_dialogues, {k: each.key for k, each in shards.items()}
        name = self.job_name(
            keys, config.model.labels, config.metric, limit and [limit, config.seed]
        )
        settings = {"name": self.name}
        return [
            Job(
                self.name,
                name,
                "linear baseline",
                config,
                prepared,
                shards,
                {},
                settings,
                "baseline",
            )
        ]

    def run(self, work: Work) -> Events:
        started, recipe = time.monotonic(), work.recipe
        corpora = [work.corpus(key) for key in ("train", "target") if work.has(key)]
        labels = TASKS[recipe.task].labels(*corpora)
        chosen = [turn_examples(corpus, labels.speakers, labeled=True) for corpus in corpora]
        chosen[0] = sample_dialogues(chosen[0], recipe.data.max_train_dialogues, recipe.seed)
        sets = list(zip(corpora, chosen, strict=True))
        documents = [document for pair in sets for document in _documents(*pair)]
        terms, idf = _vocabulary(documents, len(labels.acts))
        weights = np.zeros((2 * len(terms) + 2, len(labels.acts)), np.float32)
        single = recipe.model.labels == "single"
        model = LinearModel(list(labels.acts), labels.speakers, single, terms, idf, weights)

        features = sparse.vstack([model.features(*pair) for pair in sets], format="csr")
        features.indices, features.indptr = sparse.safely_cast_index_arrays(features)
        wanted = np.concatenate([model.gold(*pair).probabilities for pair in sets])
        counts = np.repeat([1, TARGET_WEIGHT][: len(sets)], [len(each) for each in chosen])
        reported = started
        for column in range(len(model.labels)):
            weights[:, column] = _fit(features, wanted[:, column], counts)
            if (now := time.monotonic()) > reported + PROGRESS_SECONDS:
                yield Progress(column + 1, len(model.labels), (reported := now) - started)

        dev = work.corpus("dev")
        examples = model.examples(dev, labeled=True)
        said, right = (each(dev, examples).probabilities for each in (model.answers, model.gold))
        model = replace(model, threshold=best_threshold(said, right, single, recipe.metric)[0])
        fields = vars(model)
        arrays = {key: torch.from_numpy(fields[key]) for key in ("terms", "idf", "weights")}
        description: Json = {key: value for key, value in fields.items() if key not in arrays}
        save_tensors(work.folder / _FILE, arrays, {"model": description})
        output = {"scores": model.tally(dev).scores(), "seconds": time.monotonic() - started}
        yield Finished(output, (_FILE,))

    def tokenize(self, prepared: Prepared, dialogue_set: DialogueSet) -> Shards:
        return prepared.split_words(dialogue_set)

    def labeler(self, stored: Stored) -> LinearModel:
        tensors, description = load_tensors(stored.file(_FILE))
        arrays: Json = {key: each.numpy() for key, each in tensors.items()}
        return LinearModel(**description["model"], **arrays)

    def stored_bytes(self, job: Job) -> float:
        terms = 2 * sum(each.counts["tokens"] for key, each in job.shards.items() if key != "dev")
        return 4 * min(_MOST_WEIGHTS, 2 * terms * len(job.prepared.labels(job.config.task).acts))


register_stage(Linear())
