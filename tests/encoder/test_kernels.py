"""Attention over padded groups, and the CPU's matrix products."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dialsweep.encoder import attention, linear
from dialsweep.encoder.dropout import Dropout
from dialsweep.encoder.groups import make_groups
from dialsweep.encoder.packing import View
from tests.objectives.test_losses import ALL_LOSSES, finetuner, take_gradients

CPU = torch.device("cpu")
needs_onednn = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="no oneDNN")


def step_of(config, overrides=ALL_LOSSES):
    *_, trainer = finetuner(config, overrides)
    return trainer.backward(trainer.plan.draws(0)), take_gradients(trainer.parameters)


def attention_alone(query, key, value, query_counts, lengths, heads):
    """Each sequence by itself, with no padding."""
    queries = query[: query_counts.sum()].split(query_counts.tolist())
    keys, values = (each[: lengths.sum()].split(lengths.tolist()) for each in (key, value))
    mixed = []
    for sequence in zip(queries, keys, values, strict=True):
        q, k, v = (each.unflatten(1, (heads, -1)).transpose(0, 1) for each in sequence)
        shares = (q @ k.mT / q.shape[-1] ** 0.5).softmax(dim=-1)
        mixed.append((shares @ v).transpose(0, 1).flatten(1))
    return torch.cat(mixed)


@given(lengths=st.lists(st.integers(1, 130), min_size=1, max_size=6), only_reads=st.booleans())
def test_attention_and_its_gradients_hold_for_any_lengths(lengths, only_reads):
    torch.manual_seed(0)
    lengths, tokens = np.array(lengths), sum(lengths)
    reads = np.union1d(np.cumsum(lengths) - 1, np.arange(0, tokens, 7))
    groups = make_groups(lengths, reads, 3, CPU)[only_reads]
    counts = np.bincount(np.cumsum(lengths).searchsorted(reads, "right")) if only_reads else lengths
    queries = int(counts.sum())
    inputs = [
        torch.randn(linear.rounded(rows, CPU), 12, requires_grad=True)
        for rows in (queries, tokens, tokens)
    ]
    weights, results = torch.randn(queries, 12), []
    found = attention.attend(*inputs, groups, Dropout(), 0.3)[:queries]
    for mixed in (found, attention_alone(*inputs, counts, lengths, 3)):
        results.append((mixed, torch.autograd.grad(mixed, inputs, weights)))
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)
    fused = attention.attend(*(each.detach() for each in inputs), groups, Dropout(), 0.3)
    torch.testing.assert_close(fused[:queries], found, atol=1e-5, rtol=1e-4)


def test_dropout_drops_its_share_and_keeps_the_mean():
    kept = Dropout(np.random.default_rng(0))(torch.ones(301, 333), 0.3)
    assert (kept == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert kept.mean() == pytest.approx(1, abs=0.01)


def test_a_retained_graph_gives_the_same_gradients_again(config):
    _, model, trainer = finetuner(config, {})
    batch = trainer.plan.draws(0)[0].labeled
    view = View(batch, batch.tokens, batch.offsets)
    loss = model.encoder([view], Dropout(np.random.default_rng(0)))[0][:, 0].sum()
    first, second = (
        torch.autograd.grad(loss, model.encoder.rows, retain_graph=True)[0] for _ in range(2)
    )
    assert first.any()
    assert torch.equal(first, second)


@needs_onednn
def test_onednn_gives_the_same_gradients(config, monkeypatch):
    assert linear.onednn_works()
    results = []
    for prefers in (True, False):
        monkeypatch.setattr(linear, "_prefers_onednn", lambda prefers=prefers: prefers)
        results.append(step_of(config))
    torch.testing.assert_close(*results)


@pytest.fixture
def cpu_named(monkeypatch):
    def pretend(name, level="AVX512"):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": name})
        monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: level)
        linear._prefers_onednn.cache_clear()

    yield pretend
    linear._prefers_onednn.cache_clear()


@needs_onednn
@pytest.mark.parametrize(
    ("name", "level", "expected"),
    [("AMD EPYC", "AVX512", True), ("AMD EPYC", "AVX2", False), ("Intel Xeon", "AVX512", False)],
)
def test_onednn_is_used_only_where_it_is_faster(cpu_named, name, level, expected):
    cpu_named(name, level)
    assert linear._prefers_onednn() == expected


@needs_onednn
@pytest.mark.parametrize(
    "operator", [None, lambda rows: rows, lambda rows, weight, *_: rows @ weight.T]
)
def test_products_survive_a_torch_whose_private_operator_changed(cpu_named, monkeypatch, operator):
    cpu_named("AMD EPYC")
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", operator)
    rows, weight, bias = torch.randn(5, 3), torch.randn(4, 3), torch.randn(4)
    torch.testing.assert_close(linear.product(rows, weight, bias), rows @ weight.T + bias)
