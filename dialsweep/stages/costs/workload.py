"""How long an encoder takes to read and to train, from plain sizes and a machine's rates.

A token's pass through a layer costs its matrix products, which go at the machine's `flops`, and its
attention, activations and dropout, which go at its `numbers`. A step also pays for the optimiser
and for Python. `python -m benchmarks.costs` compares these estimates with timed steps.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from dialsweep.batches.sampling import RUN_LENGTH
from dialsweep.settings.recipe import Recipe
from dialsweep.settings.registry import LossSettings
from dialsweep.stages.costs.machine import Machine
from dialsweep.stages.costs.sizes import NO_ENCODER, EncoderShape, SetSize, size_of
from dialsweep.stages.job import Job
from dialsweep.training import probing

# The work that is not a product, counted in passes of the kind that `Machine.numbers` measures.
_PASSES_PER_ACTIVATION = 11
_PASSES_PER_WEIGHT = 3
_STEP_SECONDS = 0.014  # of Python
_STEP_SECONDS_PER_LAYER = {"cpu": 0.0005, "gpu": 0.002}  # a GPU waits for its kernels' launches
_EXAMPLE_SECONDS = 1e-4  # to batch and decode it
_PADDING = 2  # about half of a padded batch is padding
_FILE_SECONDS_PER_WEIGHT = 2e-8  # to load the model, and to save it at each evaluation


@dataclass(frozen=True)
class Workload:
    """All that the time of one job depends on. A stage's `seconds` works from this alone.

    A sweep makes one with `of`. `init` makes one from its estimates of the sizes, so it downloads
    no encoder. The methods give the seconds of the kinds of work that several stages do.
    """

    recipe: Recipe
    encoder: EncoderShape
    """It has only the layers that the recipe keeps."""
    sets: Mapping[str, SetSize]
    """The sets that the job reads, by the keys of its shards."""
    labels: int
    span_labels: int
    """How many of the labels are slots or roles."""
    machine: Machine

    @classmethod
    def of(cls, job: Job, machine: Machine) -> Self:
        recipe, base, labels = job.config, job.prepared.base, job.prepared.labels(job.config.task)
        layers = base.layers if recipe.model.layers == "all" else recipe.model.layers
        encoder = EncoderShape(
            base.width, layers, vocabulary=base.vocabulary.size, is_fast=base.is_fast
        )
        if any(each.role == "baseline" for each in (job, *job.needs.values())):
            encoder = NO_ENCODER
        speakers = tuple(labels.speakers or (0, 1))
        sets = {key: size_of(each, key, recipe.task, speakers) for key, each in job.shards.items()}
        spans = len(labels.spans)
        return cls(recipe, encoder, sets, len(labels.acts) + spans, spans, machine)

    @property
    def train(self) -> SetSize:
        """The part of the training set that the recipe uses."""
        whole, limit = self.sets["train"], self.recipe.data.max_train_dialogues
        return whole.part(limit / whole.dialogues) if limit else whole

    def _length(self, size: SetSize) -> float:
        """How many tokens the encoder reads for one example."""
        context = self.recipe.model.context_turns
        if self.recipe.model.context == "pooled" and context != "all":  # runs share their context
            return size.own + min(context, RUN_LENGTH) * size.previous / RUN_LENGTH
        wanted = size.whole if context == "all" else size.own + context * size.previous
        return min(wanted, size.whole, self.recipe.model.max_length)

    def _seconds(self, flops: float, numbers: float) -> float:
        gain = self.machine.bf16_gain if self.recipe.model.precision == "bf16" else 1
        return flops / (gain * self.machine.flops) + numbers / self.machine.numbers

    def forward(self, tokens: float) -> float:
        """A pass without gradients. The backward pass takes twice as long again."""
        encoder = self.encoder
        activations = encoder.layers * encoder.width * _PASSES_PER_ACTIVATION
        padded = tokens * (1 if encoder.is_fast else _PADDING)
        return padded * self._seconds(2 * encoder.weights, activations)

    def update(self, weights: float) -> float:
        """What a step takes apart from its passes, if it trains that many weights."""
        per_layer = _STEP_SECONDS_PER_LAYER["gpu" if self.machine.gpus else "cpu"]
        python = _STEP_SECONDS + self.encoder.layers * per_layer
        return python + self._seconds(0, weights * _PASSES_PER_WEIGHT)

    def softmax(self, loss: LossSettings, masked: float, text: SetSize) -> float:
        """What one step of a loss pays to predict that many masked tokens, if it predicts any."""
        if not loss.predicts_tokens:
            return 0.0
        candidates: float = self.encoder.vocabulary
        if not loss.trains_every_embedding:  # Heaps' law says how many tokens occur in the text
            candidates = min(candidates, 6 * math.sqrt(text.tokens))
        width = self.encoder.width
        return candidates * self._seconds(6 * width * masked, masked + width * _PASSES_PER_WEIGHT)

    def reading(self, sets: Iterable[SetSize]) -> float:
        """Predicting for every example of those sets."""
        return sum(s.examples * (self.forward(self._length(s)) + _EXAMPLE_SECONDS) for s in sets)

    @property
    def steps(self) -> int:
        train = self.recipe.train
        one_pass = math.ceil(self.train.examples / train.batch_size)
        whole = train.epochs * max(one_pass, train.min_epoch_steps)
        return self.recipe.adapt.steps if self.recipe.adapt.enabled else whole

    def step(self, *, is_student: bool = False) -> float:
        """The mean step of fine-tuning. A student also learns from a batch of unlabelled turns."""
        recipe, raw = self.recipe, self.sets.get("unlabeled", self.train)
        train = recipe.adapting if recipe.adapt.enabled else recipe.train
        labeled, unlabeled = (
            min(train.batch_size, each.examples) * self._length(each) for each in (self.train, raw)
        )
        trained = max(0, 1 - train.frozen_layers / self.encoder.layers)
        passes = 1 + 2 * trained
        seconds = passes * self.forward(labeled + is_student * unlabeled)
        if recipe.model.context == "pooled":  # the frozen layers read a turn only once
            fresh = min(1, self.train.examples / (self.steps * train.batch_size))
            seconds -= (1 - fresh) * (1 - trained) * self.forward(labeled)
        for loss in train.losses.enabled().values():
            tokens = unlabeled if loss.reads_unlabeled else labeled
            own = (passes + loss.extra_passes) * self.forward(tokens)
            own += self.softmax(loss, getattr(loss, "mask_rate", 0) * tokens, raw)
            seconds += own if recipe.adapt.enabled else (1 - loss.start_share(train.epochs)) * own
        return seconds + self.update(trained * self.encoder.weights)

    def _files(self, count: int) -> float:
        weights = self.encoder.weights + self.encoder.vocabulary * self.encoder.width
        return count * weights * _FILE_SECONDS_PER_WEIGHT

    def training(self, *, is_student: bool = False) -> float:
        """Training one model, without the shared runs that it starts from."""
        probes = self.recipe.train.probe and not self.recipe.adapt.enabled
        probed = [self.train.part(probing.MOST_EXAMPLES / self.train.examples)] * probes
        return self._files(1) + self.steps * self.step(is_student=is_student) + self.reading(probed)

    def finetuning(self, *, is_student: bool = False) -> float:
        """Training with its evaluations on dev."""
        evaluation = self._files(1) + self.reading([self.sets["dev"]])
        return self.training(is_student=is_student) + self.recipe.evaluations * evaluation
