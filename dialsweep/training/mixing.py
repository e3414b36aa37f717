"""The labelled batches of fine-tuning, which mix the source's turns with the target's."""

import numpy as np

from dialsweep.batches.examples import Examples
from dialsweep.batches.sampling import RunSampler, Sampler, sample_dialogues
from dialsweep.batches.shards import Corpus
from dialsweep.settings.recipe import Recipe, TrainSettings
from dialsweep.tasks.model import Model

_SHARD = 0  # the column of an example that numbers its shard


def target_rows(share: float, batch_size: int) -> int:
    """How many rows of a batch are the target's. Rounding never leaves out either set."""
    rows = round(share * batch_size)
    if share < 1:
        rows = min(rows, batch_size - 1)
    return max(rows, 1) if share > 0 else 0


class LabeledBatches:
    """Chooses the labelled examples of each step, from the seed and the step alone.

    `train.target_share` of each batch comes from the target's labels and the rest from the source.
    Each set is gone through again and again in its own order, so a few dozen target turns are
    repeated many times. The share changes neither the size of a batch nor the number of steps, so
    runs that differ only in it cost the same.
    """

    def __init__(
        self,
        recipe: Recipe,
        settings: TrainSettings,
        model: Model,
        source: Corpus,
        target: Corpus | None,
    ) -> None:
        size, seed = settings.batch_size, recipe.seed
        examples = model.examples(source, labeled=True)
        examples = sample_dialogues(examples, recipe.data.max_train_dialogues, seed)
        self.steps_per_pass = Sampler(examples, size, seed, "labeled").steps_per_pass
        """The steps that one pass over the source takes with whole batches."""
        self.epoch_steps = max(self.steps_per_pass, settings.min_epoch_steps)
        self.corpus = source
        """The corpus that the chosen examples refer to."""

        few = model.examples(target, labeled=True) if target else examples[:0]
        self._rows = min(target_rows(settings.target_share, size), len(few))
        if target and self._rows:
            self.corpus = source + target
            few[:, _SHARD] += len(source.shards)
        left = size - self._rows
        sampler = RunSampler if model.framing.shares_context else Sampler
        self._source = sampler(examples, left, seed, "labeled") if left else None
        # One at a time, so that a batch is still full where a pass over the few turns ends.
        self._target = sampler(few, 1, seed, "target")
        self._sets = (few, self._rows), (examples, left)

    def repeated(self, steps: int) -> Examples:
        """The examples of each set that a run of that many steps goes through more than once."""
        return np.concatenate(
            [each[: len(each) * (rows * steps > len(each))] for each, rows in self._sets]
        )

    def at(self, step: int) -> Examples:
        source = [self._source.at(step)] if self._source else []
        target = [self._target.at(step * self._rows + row) for row in range(self._rows)]
        return np.concatenate([*source, *target])
