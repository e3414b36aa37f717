"""Fits the turn head on the untouched encoder, before fine-tuning (Kumar et al. 2022).

A random head needs some thirty steps a label, and its gradients disturb the encoder meanwhile. A
sentence encoder already tells most labels apart, so one pass without gradients does that work.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dialsweep.batches.batch import make_batch
from dialsweep.encoder.packing import View, to_device
from dialsweep.settings.recipe import Recipe
from dialsweep.tasks.acts import TurnHead
from dialsweep.tasks.model import Model
from dialsweep.training.hardware import autocast
from dialsweep.training.mixing import LabeledBatches

MOST_EXAMPLES = 20_000
_BATCH_SIZE = 64
_PASSES_PER_STEP = 2  # a training step costs two or three forward passes
_INVERSE_PENALTY = 10  # scikit-learn's C, for centred vectors whose mean square length is 1
_MOST_ITERATIONS = 100


def fit_head(head: TurnHead, vectors: Tensor, targets: Tensor) -> None:
    """Logistic regression. The biases are pulled towards the labels' rates, where they start."""
    centre = vectors.mean(dim=0)
    scale = (vectors - centre).square().sum(dim=1).mean().sqrt().clamp(min=1e-3)
    features = functional.pad((vectors - centre) / scale, (0, 1), value=1)
    weights = features.new_zeros(targets.shape[1], features.shape[1], requires_grad=True)
    rates = head.linear.bias.detach().clone()
    optimizer = torch.optim.LBFGS(
        [weights], max_iter=_MOST_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimizer.zero_grad()
        errors = head.summed_loss(features @ weights.T + rates, targets)
        total = (errors + weights.square().sum() / (2 * _INVERSE_PENALTY)) / len(features)
        total.backward()
        return total.detach()

    optimizer.step(loss)
    with torch.no_grad():
        head.linear.weight.copy_(weights[:, :-1] / scale)
        head.linear.bias.copy_(rates + weights[:, -1] - head.linear.weight @ centre)


class Probe:
    """The work that `train.probe` asks for. It reads the examples of the run's first pass."""

    def __init__(self, recipe: Recipe, model: Model, labeled: LabeledBatches) -> None:
        self._model, self._corpus = model, labeled.corpus
        size = recipe.train.batch_size
        batches = range(min(labeled.steps_per_pass, math.ceil(MOST_EXAMPLES / size)))
        self.examples = np.concatenate([labeled.at(step) for step in batches])
        self.steps = math.ceil(len(batches) / _PASSES_PER_STEP)
        """About how many training steps take as long. A run's progress counts them too."""

    def fit(self) -> Iterator[int]:
        """Sets the head's weights. Meanwhile it yields how many of its `steps` are done."""
        model, head, device = self._model, self._model.turn_head, self._model.encoder.device
        assert head
        vectors, targets = [], []
        for start in range(0, len(self.examples), _BATCH_SIZE):
            yield self.steps * start // len(self.examples)
            chosen = self.examples[start : start + _BATCH_SIZE]
            batch = make_batch(self._corpus, chosen, model.framing)
            with torch.no_grad(), autocast(device, model.settings.precision):
                (read,) = model.encoder([View(batch, batch.tokens, head.reads(batch))])
                vectors.append(head.pool(batch, read).float())
            targets.append(head.targets(batch))
        fit_head(head, torch.cat(vectors), to_device(np.concatenate(targets), device))
