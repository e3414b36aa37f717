"""The baseline for slots: a conditional random field, which a user would get in a few seconds.

It tags whole words with BIO. A word's features are itself, the two words on each side, its first
and last three letters, its shape, the speaker, and the last words of the turn before.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pycrfsuite
import torch

from dialsweep.batches.examples import Examples
from dialsweep.batches.shards import Corpus
from dialsweep.core.scoring import Item
from dialsweep.data.words import WORD
from dialsweep.serving.standalone import trim
from dialsweep.settings.recipe import Recipe
from dialsweep.stages.baseline import (
    TARGET_WEIGHT,
    Baseline,
    BaselineModel,
    TrainingPart,
    having,
    places,
)
from dialsweep.stages.costs.sizes import SetSize
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.job import Job, Stored
from dialsweep.stages.labeler import Answers
from dialsweep.stages.stage import register_stage
from dialsweep.storage.location import Location
from dialsweep.tasks import TASKS
from dialsweep.tasks.task import Labels
from dialsweep.training.predictions import Candidate, Prediction
from dialsweep.training.tensors import load_tensors, save_tensors

_HEAD = "slot"
_EARLIER_WORDS = 12
_PASSES = 60  # of L-BFGS; CRFsuite's gradient descent is faster, and up to five points worse
_OUTSIDE = "O"  # any other tag is B or I, and then the number of its label


class _Utterance(NamedTuple):
    """One turn as the CRF reads it."""

    turn: int
    words: list[tuple[int, int]]
    """The start and end of each."""
    features: list[list[str]]
    gold: list[Item]

    def tags(self, labels: list[str]) -> list[str]:
        """Of two slots that touch one word, the first is kept."""
        tags = [_OUTSIDE] * len(self.words)
        for slot in (each for each in self.gold if each.label in labels):
            own = [at for at, (a, b) in enumerate(self.words) if a < slot.end and b > slot.start]
            if all(tags[at] == _OUTSIDE for at in own):
                for at in own:
                    tags[at] = f"{'B' if at == own[0] else 'I'}{labels.index(slot.label)}"
        return tags

    def slots(self, tags: list[str], labels: list[str]) -> list[Item]:
        found: list[Item] = []
        for (start, end), tag, before in zip(self.words, tags, [_OUTSIDE, *tags], strict=False):
            if tag == f"I{before[1:]}":
                found[-1] = found[-1]._replace(end=end)
            elif tag != _OUTSIDE:
                found.append(Item(_HEAD, labels[int(tag[1:])], self.turn, start, end))
        return found


def _shape(word: str) -> str:
    kinds = (
        "0" if c.isdigit() else "X" if c.isupper() else "x" if c.isalpha() else c for c in word
    )
    return re.sub(r"(.)\1+", r"\1\1", "".join(kinds))


def _features(words: list[str], speaker: int, earlier: str) -> list[list[str]]:
    lower = ["", "", *map(str.casefold, words), "", ""]
    before = dict.fromkeys(WORD.findall(earlier.casefold())[-_EARLIER_WORDS:])
    shared = [f"speaker={speaker}", *(f"before={word}" for word in before)]
    return [
        [f"starts={lower[at + 2][:3]}", f"ends={lower[at + 2][-3:]}", f"shape={_shape(word)}"]
        + [f"{offset}={near}" for offset, near in enumerate(lower[at : at + 5], -2)]
        + shared
        for at, word in enumerate(words)
    ]


def _utterances(corpus: Corpus, examples: Examples) -> Iterator[_Utterance]:
    texts = [shard.dialogues["turns"].flatten().field("text") for shard in corpus.shards]
    for index, turn, first in examples[:, :3].tolist():
        shard, text = corpus.shards[index], texts[index][turn].as_py()
        words = list(WORD.finditer(text))
        earlier = texts[index][turn - 1].as_py() if turn > first else ""
        features = _features([word[0] for word in words], shard.speakers[turn], earlier)
        gold = [
            Item(_HEAD, slot["label"], turn - first, *trim(text, slot["start"], slot["end"]))
            for slot in shard.slots[turn].as_py() or ()
        ]
        yield _Utterance(turn - first, [word.span() for word in words], features, gold)


@dataclass
class CrfModel(BaselineModel):
    """The fitted CRF, which `Crf.fit` makes."""

    column = "slots"
    labels: list[str]
    weights: bytes
    """The model in CRFsuite's own format. It is empty if there was no word to learn from."""

    @cached_property
    def _tagger(self) -> pycrfsuite.Tagger:
        tagger = pycrfsuite.Tagger()
        tagger.open_inmemory(self.weights)
        return tagger

    def _slots(self, utterance: _Utterance) -> list[Item]:
        tags = self._tagger.tag(utterance.features) if self.weights else []
        return utterance.slots(tags, self.labels)

    def answers(self, corpus: Corpus, examples: Examples) -> Answers:
        pairs = zip(own := places(examples), _utterances(corpus, examples), strict=True)
        spans = [(place, _HEAD, slot) for place, each in pairs for slot in self._slots(each)]
        return Answers(own, np.empty((len(own), 0), np.float32), spans)

    def judge(self, corpus: Corpus, examples: Examples) -> list[Prediction]:
        rows = []
        for place, each in zip(places(examples), _utterances(corpus, examples), strict=True):
            said = [Candidate(_HEAD, slot, 1.0, is_certain=True) for slot in self._slots(each)]
            rows.append(Prediction(place[0], each.gold, said, self.threshold))
        return rows

    def save(self, file: Location) -> None:
        fields = {key: getattr(self, key) for key in ("task", "speakers", "labels")}
        weights = torch.tensor(np.frombuffer(self.weights, np.uint8))
        save_tensors(file, {"weights": weights}, {"model": fields})


class Crf(Baseline):
    name = "crf"
    title = "CRF baseline"

    def applies(self, task: str, labels: Labels) -> bool:
        return "slots" in TASKS[task].annotations and bool(labels.spans)

    def fit(self, parts: Sequence[TrainingPart], labels: Labels, recipe: Recipe) -> CrfModel:
        settings = {"c1": 0.05, "c2": 0.05, "max_iterations": _PASSES}
        trainer, has_words, weights = (
            pycrfsuite.Trainer("lbfgs", settings, verbose=False),
            False,
            b"",
        )
        for corpus, examples, weight in parts:
            for each in _utterances(corpus, having(CrfModel.column, corpus, examples)):
                for _ in range(weight if each.words else 0):
                    trainer.append(each.features, each.tags(labels.spans))
                    has_words = True
        if has_words:
            with TemporaryDirectory() as folder:
                trainer.train(file := f"{folder}/model")
                weights = Path(file).read_bytes()
        return CrfModel(recipe.task, labels.speakers, labels.spans, weights)

    def labeler(self, stored: Stored) -> CrfModel:
        tensors, description = load_tensors(stored.file(self.file))
        return CrfModel(**description["model"], weights=tensors["weights"].numpy().tobytes())

    def seconds(self, load: Workload) -> float:
        """The rates are those of one core, for a word's features and for each pair of its tags."""
        old, new = load.train, load.sets.get("target", SetSize())
        words = old.examples * old.own + TARGET_WEIGHT * new.examples * new.own
        one_pass = 1.5e-6 + 1e-9 * (1 + 2 * load.span_labels) ** 2
        return 1 + self.fits(load) * words * (2e-5 + _PASSES * one_pass)

    def stored_bytes(self, job: Job) -> float:
        return 200 * sum(each.counts["tokens"] for each in job.shards.values())


register_stage(Crf())
