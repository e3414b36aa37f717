"""What the baselines share: they get the export's labels, and are scored on its held-out turns."""

import time
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from dialsweep.batches.examples import DIALOGUE, Examples
from dialsweep.batches.sampling import sample_dialogues
from dialsweep.batches.shards import Corpus
from dialsweep.core.scoring import Breakdown
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.data.prepared import Prepared
from dialsweep.data.sets import TRAINED_KEYS
from dialsweep.data.sharding import Shards
from dialsweep.settings.recipe import Recipe
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.folds import split
from dialsweep.stages.job import Finished, Job, StageContext, Work
from dialsweep.stages.labeler import Labeler, Place
from dialsweep.stages.refit import with_dev
from dialsweep.stages.stage import Events, Stage
from dialsweep.storage.location import Location
from dialsweep.tasks import TASKS
from dialsweep.tasks.task import Labels
from dialsweep.training.loop import Progress
from dialsweep.training.predictions import Prediction, Predictions

TARGET_WEIGHT = 5
"""A turn of `data.target` counts as this many turns of the training set."""


class TrainingPart(NamedTuple):
    """Some examples of a corpus of word shards, and how many times each of them counts."""

    corpus: Corpus
    examples: Examples
    weight: int = 1


def places(examples: Examples) -> list[Place]:
    return [(number, turn - first, -1) for _, turn, first, _, number in examples.tolist()]


def having(column: str, corpus: Corpus, examples: Examples) -> Examples:
    """The examples whose turns are labelled with `acts`, or with `slots`."""
    is_valid = [np.asarray(getattr(shard, column).is_valid()) for shard in corpus.shards]
    return examples[np.array([is_valid[s][turn] for s, turn in examples[:, :2].tolist()], bool)]


@dataclass
class BaselineModel(Labeler):
    """A fitted baseline. It gives one kind of label, and reads the shards of `split_words`."""

    column: ClassVar[str]
    """The column of a shard that holds its kind of label."""
    task: str
    speakers: list[int]

    @abstractmethod
    def judge(self, corpus: Corpus, examples: Examples) -> list[Prediction]:
        """What it says of examples that have its kind of label."""

    @abstractmethod
    def save(self, file: Location) -> None: ...

    def examples(self, corpus: Corpus, *, labeled: bool) -> Examples:
        return TASKS[self.task].examples(corpus, self.speakers, labeled=labeled)

    def predictions(self, corpus: Corpus) -> Predictions:
        """A dialogue without its kind of label gets an empty row, to pair with the model's rows."""
        every = self.examples(corpus, labeled=True)
        own = having(self.column, corpus, every)
        others = np.setdiff1d(every[:, DIALOGUE], own[:, DIALOGUE]).tolist()
        empty = [Prediction(number, [], [], self.threshold) for number in others]
        return Predictions(self.judge(corpus, own) + empty, Breakdown())


class Baseline(Stage):
    """Fits a simple model beside the first trials, on exactly the labels that the export gets.

    A subclass says when it applies and how it is fitted. Its `name` is the baseline's.
    """

    title: ClassVar[str]

    @abstractmethod
    def applies(self, task: str, labels: Labels) -> bool: ...

    @abstractmethod
    def fit(self, parts: Sequence[TrainingPart], labels: Labels, recipe: Recipe) -> BaselineModel:
        """The parts may hold examples that have only another kind of label."""

    @property
    def file(self) -> str:
        return f"{self.name}.safetensors"

    def at_start(self, context: StageContext) -> list[Job]:
        config = context.config
        prepared = context.prepare(config)
        if not self.applies(
            config.task, prepared.labels(config.task).among(config.model.keep_labels)
        ):
            return []
        sets = prepared.sets.named
        shards = {k: self.tokenize(prepared, sets[k]) for k in (*TRAINED_KEYS, "dev") if k in sets}
        limit, keys = config.data.max_train_dialogues, {k: each.key for k, each in shards.items()}
        name = self.job_name(
            keys,
            config.model_dump(include={"task", "metric", "choose_by", "folds", "refit"}),
            config.model_dump(include={"model": {"labels", "keep_labels"}}),
            limit and [limit, config.seed],
        )
        settings = {"name": self.name}
        return [
            Job(self.name, name, self.title, config, prepared, shards, {}, settings, "baseline")
        ]

    def _fitted(self, recipe: Recipe, train: Corpus, target: Corpus | None) -> BaselineModel:
        task, corpora = TASKS[recipe.task], [train, target] if target else [train]
        labels = task.labels(*corpora).among(recipe.model.keep_labels)
        chosen = [task.examples(each, labels.speakers, labeled=True) for each in corpora]
        chosen[0] = sample_dialogues(chosen[0], recipe.data.max_train_dialogues, recipe.seed)
        parts = list(map(TrainingPart, corpora, chosen, (1, TARGET_WEIGHT)))
        return self.fit(parts, labels, recipe)

    def run(self, work: Work) -> Events:
        started, recipe = time.monotonic(), work.recipe
        train, target = work.corpus("train"), work.corpus("target") if work.has("target") else None
        held_out, folds = Predictions([], Breakdown()), work.folds.count
        for fold in range(folds):
            yield Progress(fold, folds + 1, time.monotonic() - started)
            trained, own = split(work.corpus("target"), work.folds, fold)
            held_out += self._fitted(recipe, train, trained).predictions(own)
        yield Progress(folds, folds + 1, time.monotonic() - started)
        model = self._fitted(recipe, train, target)
        if not folds:
            held_out = model.predictions(work.corpus("dev"))
            if recipe.refit:
                model = self._fitted(recipe, *with_dev(work, train, target))
        held_out = held_out.without(work.folds.suggested)
        model.threshold = held_out.best_threshold(recipe.metric)
        model.save(work.folder / self.file)
        if recipe.is_refitted:
            held_out = held_out.with_fitted_thresholds(recipe.metric)
        else:  # the trials have chosen their evaluations and thresholds on these turns too
            held_out = held_out.at(model.threshold)
        scores = held_out.tally().scores() if any(row.gold for row in held_out.rows) else {}
        files = self.file, held_out.save(work.folder)
        yield Finished({"scores": scores, "seconds": time.monotonic() - started}, files)

    def tokenize(self, prepared: Prepared, dialogue_set: DialogueSet) -> Shards:
        return prepared.split_words(dialogue_set)

    @staticmethod
    def fits(load: Workload) -> int:
        """How many models one job fits."""
        return 1 + (load.recipe.wanted_folds or load.recipe.refit)
