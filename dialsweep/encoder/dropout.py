"""Dropout that is a function of the step, and cheap on a CPU."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

_LEVELS = 2**16


class Kept(NamedTuple):
    """Which elements survive dropout, and what the survivors are multiplied by."""

    where: NDArray[np.bool_]
    scale: float

    def ones(self) -> Tensor:
        """A new float32 tensor, with 1 where an element survives and 0 elsewhere."""
        return torch.from_numpy(self.where.view(np.uint8)).float()


class Dropout:
    """Draws the dropout of one forward pass. With no generator it does nothing, as in evaluation.

    torch's CPU kernel draws one number per element, which takes a quarter of a small model's
    step. Here one 64-bit draw decides four elements.
    """

    def __init__(self, rng: np.random.Generator | None = None) -> None:
        self._rng = rng

    @property
    def active(self) -> bool:
        return self._rng is not None

    def draw(self, shape: tuple[int, ...], rate: float) -> Kept | None:
        """The next mask on a CPU, or None if nothing is dropped."""
        if self._rng is None or not rate:
            return None
        count, threshold = math.prod(shape), min(round(rate * _LEVELS), _LEVELS - 1)
        draws = self._rng.bit_generator.random_raw((count + 3) // 4).view(np.uint16)[:count]
        return Kept((draws >= threshold).reshape(shape), _LEVELS / (_LEVELS - threshold))

    def __call__(self, values: Tensor, rate: float) -> Tensor:
        if values.is_cuda:
            return functional.dropout(values, rate, self.active)
        kept = self.draw(values.shape, rate)
        return values if kept is None else values * kept.ones().mul_(kept.scale)
