"""Dropout that is a function of the step, and cheap on a CPU."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_LEVELS = 2**16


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

    def __call__(self, values: Tensor, rate: float) -> Tensor:
        if self._rng is None or not rate:
            return values
        if values.is_cuda:
            return functional.dropout(values, rate)
        count, threshold = values.numel(), min(round(rate * _LEVELS), _LEVELS - 1)
        draws = self._rng.bit_generator.random_raw((count + 3) // 4).view(np.uint16)[:count]
        kept = torch.from_numpy((draws >= threshold).view(np.uint8)).view(values.shape)
        return (values * kept).mul_(_LEVELS / (_LEVELS - threshold))
