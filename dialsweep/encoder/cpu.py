"""The parts of a layer on a CPU. They compute what those in `gpu.py` do, and take the same inputs.

Outside the matrix products, a CPU's time goes to passes over memory. So the backward passes are
written by hand: they work in place on their own temporaries, and let the products do the sums and
the scaling. Saved tensors are never changed, so a graph that was retained can be run again.

Under autocast only the linear layers use bf16. A product in bf16 compiles a kernel for each new
shape, and attention has so many shapes that their cache would grow to gigabytes.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from dialsweep.encoder import gpu
from dialsweep.encoder.dropout import Dropout, Kept
from dialsweep.encoder.families import Function, Projection
from dialsweep.encoder.groups import Groups
from dialsweep.encoder.linear import add_product, product, weight_gradient

Gradients = tuple[Tensor | None, ...]


def _for_products(values: Tensor) -> Tensor:
    is_cast = torch.is_autocast_enabled("cpu")
    return values.to(torch.get_autocast_dtype("cpu")) if is_cast else values


class _Project(torch.autograd.Function):
    """Hands its input on too, so that the products can add to the residual's gradient in place."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, *weights_and_biases: Tensor) -> tuple[Tensor, ...]:
        rows, biases = _for_products(hidden), weights_and_biases[1::2]
        weights = [_for_products(each) for each in weights_and_biases[::2]]
        ctx.save_for_backward(rows, *weights)
        return hidden, *(product(rows, *pair) for pair in zip(weights, biases, strict=True))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_hidden: Tensor, *d_outputs: Tensor) -> Gradients:
        rows, *weights = ctx.saved_tensors
        gradients: list[Tensor | None] = []
        has_biases = ctx.needs_input_grad[2::2]
        for d_output, weight, has_bias in zip(d_outputs, weights, has_biases, strict=True):
            d_bias = d_output.sum(dim=0) if has_bias else None
            gradients += [weight_gradient(d_output, rows), d_bias]
            if ctx.needs_input_grad[0]:
                add_product(d_hidden, d_output, weight.T)
        return d_hidden, *gradients


def project(hidden: Tensor, *projections: Projection) -> Sequence[Tensor]:
    return _Project.apply(hidden, *(each for pair in projections for each in pair))


class _Gelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        ctx.save_for_backward(values)
        return functional.gelu(values)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.gelu_backward(gradient, *ctx.saved_tensors, grad_input=gradient)


def activate(values: Tensor, activation: Function) -> Tensor:
    return _Gelu.apply(values) if activation is functional.gelu else activation(values)


class _AddAndNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, residual: Tensor, rows: Tensor, kept: Kept | None, eps: float, *weights: Tensor
    ) -> Tensor:
        weight, bias, gain, shift = weights
        rows, weight = _for_products(rows), _for_products(weight)
        total = product(rows, weight, bias).float()
        if kept is None:
            total.add_(residual)
        else:
            torch.addcmul(residual, total, kept.ones(), value=kept.scale, out=total)
        output, mean, precision = torch.native_layer_norm(total, gain.shape, gain, shift, eps)
        ctx.kept = kept
        ctx.save_for_backward(rows, weight, total, mean, precision, gain, shift)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Gradients:
        rows, weight, total, mean, precision, gain, shift = ctx.saved_tensors
        d_total, d_gain, d_shift = torch.ops.aten.native_layer_norm_backward(
            gradient, total, gain.shape, mean, precision, gain, shift, [True] * 3
        )
        kept = ctx.kept
        d_update = d_total if kept is None else kept.ones().mul_(kept.scale).mul_(d_total)
        d_bias, d_update = d_update.sum(dim=0), d_update.to(rows.dtype)
        d_weight = weight_gradient(d_update, rows)
        return d_total, product(d_update, weight.T), None, None, d_weight, d_bias, d_gain, d_shift


def add_and_norm(
    residual: Tensor,
    rows: Tensor,
    layer: nn.Linear,
    norm: nn.LayerNorm,
    dropout: Dropout,
    rate: float,
) -> Tensor:
    weights = layer.weight, layer.bias, norm.weight, norm.bias
    return _AddAndNorm.apply(residual, rows, dropout.draw(residual.shape, rate), norm.eps, *weights)


class _Attend(torch.autograd.Function):
    """torch's fused attention has no dropout on a CPU."""

    @staticmethod
    def forward(
        ctx: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        groups: Groups,
        dropout: Dropout,
        rate: float,
        *biases: Tensor,
    ) -> Tensor:
        queries, keys = groups.queries, groups.keys
        query, key, value = queries.pad(query), keys.pad(key), keys.pad(value)
        mixed, saved, scale = torch.empty_like(query), [], 1.0
        parts = queries.split(query), keys.split(key), keys.split(value), queries.split(mixed)
        for q, k, v, out, bias in zip(*parts, biases, strict=True):
            # Both are [sequences * heads, queries, keys].
            shares = survivors = torch.baddbmm(bias, q, k.mT, alpha=q.shape[-1] ** -0.5)
            torch.softmax(shares, dim=-1, out=shares)
            if kept := dropout.draw(shares.shape, rate):
                survivors, scale = kept.ones().mul_(shares), kept.scale
            out.baddbmm_(survivors, v, beta=0, alpha=scale)
            saved += [shares, survivors]
        ctx.groups, ctx.scale = groups, scale
        ctx.save_for_backward(query, key, value, *saved)
        return queries.pack(mixed)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Gradients:
        query, key, value, *saved = ctx.saved_tensors
        queries, keys, scale = ctx.groups.queries, ctx.groups.keys, ctx.scale
        d_mixed = queries.pad_gradient(gradient)
        d_key, d_value = torch.empty_like(key), torch.empty_like(value)
        d_biases: list[Tensor | None] = []
        parts = (
            *map(queries.split, (query, d_mixed)),
            *map(keys.split, (key, value, d_key, d_value)),
        )
        for q, d_out, k, v, d_k, d_v, shares, survivors in zip(
            *parts, saved[::2], saved[1::2], strict=True
        ):
            d_v.baddbmm_(survivors.mT, d_out, beta=0, alpha=scale)
            # This is the softmax's gradient, with the dropout mask taken from the survivors.
            d_scores = torch.bmm(d_out, v.mT).mul_(survivors)
            d_scores.addcmul_(shares, d_scores.sum(dim=-1, keepdim=True), value=-1)
            d_biases.append(d_scores * scale if ctx.needs_input_grad[-1] else None)
            alpha = scale * q.shape[-1] ** -0.5
            d_k.baddbmm_(d_scores.mT, q, beta=0, alpha=alpha)
            d_out.baddbmm_(d_scores, k, beta=0, alpha=alpha)  # it now holds the queries' gradient
        d_query = queries.pack_gradient(d_mixed)
        d_key, d_value = keys.pack_gradient(d_key), keys.pack_gradient(d_value)
        return d_query, d_key, d_value, None, None, None, *d_biases


def attend(
    query: Tensor, key: Tensor, value: Tensor, groups: Groups, dropout: Dropout, rate: float
) -> Tensor:
    inputs = query.float(), key.float(), value.float(), groups, dropout, rate
    with torch.autocast("cpu", enabled=False):
        if dropout.active or query.requires_grad:
            return _Attend.apply(*inputs, *groups.biases)  # autograd sees only tensors so given
        return gpu.attend(*inputs)  # torch's fused kernel never holds all the scores
