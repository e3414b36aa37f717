"""Attention within each sequence of a packed batch. It takes and gives packed values."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from dialsweep.encoder.dropout import Dropout
from dialsweep.encoder.groups import Groups, Layout

Move = Callable[[Tensor], Tensor]


def attend(
    query: Tensor, key: Tensor, value: Tensor, groups: Groups, dropout: Dropout, rate: float
) -> Tensor:
    if query.is_cuda:
        return fused(query, key, value, groups, dropout, rate)
    # A CPU compiles a kernel for each shape of a bf16 product, and attention has so many shapes
    # that their cache would grow to gigabytes.
    inputs = query.float(), key.float(), value.float(), groups, dropout, rate
    with torch.autocast("cpu", enabled=False):
        if dropout.active or query.requires_grad:
            return _Attend.apply(*inputs, *groups.biases)  # autograd sees only tensors so given
        return fused(*inputs)


def fused(
    query: Tensor, key: Tensor, value: Tensor, groups: Groups, dropout: Dropout, rate: float
) -> Tensor:
    """torch's own attention, which never holds all the scores. On a CPU it has no dropout."""
    rate = rate if dropout.active else 0.0
    queries, keys, mixed = groups.queries, groups.keys, []
    padded = _padded(query, queries), _padded(key, keys), _padded(value, keys)
    for group in zip(*padded, groups.biases, strict=True):
        q, k, v, bias = (each.unflatten(0, (-1, keys.heads)) for each in group)
        part = functional.scaled_dot_product_attention(q, k, v, bias.to(q.dtype), rate)
        mixed.append(part.flatten(0, 2))
    return _Move.apply(torch.cat(mixed), queries.pack, queries.pad_gradient)


class _Move(torch.autograd.Function):
    """A reordering whose inverse is known, so that the backward pass needs no scatter-add."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, move: Move, back: Move) -> Tensor:
        ctx.back = back
        return move(values)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.back(gradient), None, None


def _padded(values: Tensor, layout: Layout) -> list[Tensor]:
    return layout.split(_Move.apply(values, layout.pad, layout.pack_gradient))


class _Attend(torch.autograd.Function):
    """Attention for training on a CPU, whose time goes to passes over memory.

    So the backward pass works in place on its own temporaries, and lets the products do the sums
    and the scaling. Saved tensors are never changed, so a retained graph can be run again.
    """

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
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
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
