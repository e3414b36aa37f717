"""How long a run takes on one core or one GPU, from the machine's rates and the data's size.

A token's pass through a layer costs its matrix products, which go at the machine's `flops`, and its
attention, activations and dropout, which go at its `numbers`. A step also pays for the optimiser
and for Python. `python -m benchmarks.costs` compares these estimates with timed steps.
"""

import math
from dataclasses import dataclass, replace

from dialsweep.starter.encoders import KnownEncoder
from dialsweep.starter.facts import Facts, SetSize
from dialsweep.starter.machine import Machine
from dialsweep.starter.portfolio import BATCH_SIZE, Candidate
from dialsweep.training import probing

PRETRAINING_BATCH = 32
PRETRAINING_EPOCHS = 10
PRETRAINING_MASK_RATE = 0.3

# The work that is not a product, counted in passes of the kind that `Machine.numbers` measures.
_PASSES_PER_ACTIVATION = 32
_PASSES_PER_WEIGHT = 3
_PASSES_PER_LOGIT = 1
_PYTHON_SECONDS = 0.014
_PYTHON_SECONDS_PER_LAYER = 0.0005
_GPU_SECONDS_PER_LAYER = 0.002  # a GPU mostly waits for its kernels to be launched
_PADDING = 2  # about half of a padded batch is padding
_LOADING_SECONDS = 3.0


@dataclass(frozen=True)
class Costs:
    """Estimates the seconds of each kind of job, for `sizing` to add up."""

    facts: Facts
    machine: Machine

    def _forward(self, encoder: KnownEncoder, tokens: float) -> float:
        """The backward pass takes twice as long again."""
        products = 2 * encoder.weights / self.machine.flops
        activations = encoder.layers * encoder.width * _PASSES_PER_ACTIVATION / 3
        padding = 1 if encoder.is_fast else _PADDING
        return padding * tokens * (products + activations / self.machine.numbers)

    def _overhead(self, encoder: KnownEncoder, trained_weights: float) -> float:
        per_layer = _GPU_SECONDS_PER_LAYER if self.machine.gpus else _PYTHON_SECONDS_PER_LAYER
        optimiser = trained_weights * _PASSES_PER_WEIGHT / self.machine.numbers
        return _PYTHON_SECONDS + encoder.layers * per_layer + optimiser

    def _tokens(self, run: Candidate, size: SetSize) -> float:
        return size.example_tokens(run.context, self.facts.max_length)

    def step(self, run: Candidate) -> float:
        """The mean time of a fine-tuning step."""
        labeled = self._tokens(run, self.facts.train) * (2 if run.mtl else 1)
        unlabeled = self._tokens(run, self.facts.unlabeled)
        in_dal = unlabeled * (1 - run.dal_start / run.epochs) if run.dal else 0.0
        with_gradients = labeled + in_dal + (unlabeled if run.is_student else 0.0)
        trained = 1 - run.frozen_layers / run.encoder.layers
        passes = BATCH_SIZE * (with_gradients * (1 + 2 * trained) + in_dal)
        overhead = self._overhead(run.encoder, trained * run.encoder.weights)
        return self._forward(run.encoder, passes) + overhead

    def reading(self, run: Candidate, size: SetSize) -> float:
        """The time that a run's model takes to predict for a whole set."""
        tokens = size.examples * self._tokens(run, size)
        return self._forward(run.encoder, tokens) + size.examples * 1e-4

    def evaluation(self, run: Candidate) -> float:
        return self.reading(run, self.facts.dev)

    def _probe(self, run: Candidate) -> float:
        train = self.facts.train
        examples = min(train.examples, run.epoch_steps * BATCH_SIZE, probing.MOST_EXAMPLES)
        return self.reading(run, replace(train, examples=examples))

    def run(self, run: Candidate, evaluations: int) -> float:
        """Fine-tuning with its evaluations, without the pretraining that it may need."""
        start = _LOADING_SECONDS + (self._probe(run) if self.facts.suits_a_probe else 0)
        return start + run.steps * self.step(run) + evaluations * self.evaluation(run)

    def _windows(self) -> tuple[float, float]:
        """How many rows pretraining cuts the text into, and their mean length."""
        sets = self.facts.train, self.facts.unlabeled
        tokens = sum(each.tokens for each in sets)
        windows = max(sum(each.dialogues for each in sets), 1.3 * tokens / self.facts.max_length)
        return windows, tokens / windows

    def full_pretraining_steps(self) -> int:
        return PRETRAINING_EPOCHS * math.ceil(self._windows()[0] / PRETRAINING_BATCH)

    def pretraining_step(self, encoder: KnownEncoder) -> float:
        tokens = PRETRAINING_BATCH * self._windows()[1]
        # Only the tokens that occur in the text are scored. Heaps' law says how many those are.
        text = self.facts.train.tokens + self.facts.unlabeled.tokens
        vocabulary = min(encoder.vocabulary, 6 * math.sqrt(text))
        logits = PRETRAINING_MASK_RATE * tokens * vocabulary
        per_logit = (
            6 * encoder.width / self.machine.flops + _PASSES_PER_LOGIT / self.machine.numbers
        )
        overhead = self._overhead(encoder, encoder.weights + vocabulary * encoder.width)
        return 3 * self._forward(encoder, tokens) + logits * per_logit + overhead
