"""Cross-entropy against a whole vocabulary."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from dialsweep.encoder.linear import product, with_spare_rows

_CHUNK = 128


class _ProjectedCrossEntropy(torch.autograd.Function):
    """Works out the gradients with the loss, a chunk of rows at a time, in place.

    Autograd would keep several [rows, vocabulary] tensors, and on a CPU writing those costs as much
    as the matrix products.
    """

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
        loss = vectors.new_zeros(())
        d_vectors, d_bias = torch.empty_like(vectors), torch.zeros_like(bias)
        d_weight = torch.empty_like(weight)
        for start in range(0, len(vectors), _CHUNK):
            rows, right = vectors[start : start + _CHUNK], targets[start : start + _CHUNK, None]
            buffer = product(with_spare_rows(rows), weight, bias)
            scores = buffer[: len(rows)]
            loss -= scores.sub_(scores.amax(dim=1, keepdim=True)).gather(1, right).sum()
            # Below the clamp, exp gives subnormal numbers, which slow the products tenfold.
            totals = scores.clamp_(min=-50).exp_().sum(dim=1, keepdim=True)
            loss += totals.log().sum()
            errors = scores.scatter_add_(1, right, -totals)  # (softmax - one-hot) * totals
            shares = totals.reciprocal()
            d_vectors[start : start + _CHUNK] = product(buffer, weight.T)[: len(rows)] * shares
            d_weight.addmm_(errors.T, rows * shares, beta=1 if start else 0)
            d_bias.addmv_(errors.T, shares[:, 0])
        ctx.gradients = d_vectors, d_weight, d_bias
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None
        return *(gradient.mul_(scale) for gradient in gradients), None


def cross_entropy(vectors: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
    """The summed loss of `vectors @ weight.T + bias`."""
    if vectors.is_cuda or torch.is_autocast_enabled("cpu") or not len(vectors):
        logits = functional.linear(with_spare_rows(vectors), weight, bias)[: len(vectors)]
        return functional.cross_entropy(logits.float(), targets, reduction="sum")
    return _ProjectedCrossEntropy.apply(vectors, weight, bias, targets)
