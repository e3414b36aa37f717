"""The CPU's hand-written attention against autograd, and its matrix products."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dialsweep.encoder import attention, fast, linear
from dialsweep.encoder.dropout import Dropout
from dialsweep.encoder.groups import make_groups
from dialsweep.encoder.packing import View
from tests.objectives.test_losses import ALL_LOSSES, finetuner, take_gradients
from tests.support import save_small_encoder

CPU = torch.device("cpu")
needs_onednn = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="no oneDNN")


def step_of(config, overrides=ALL_LOSSES):
    *_, trainer = finetuner(config, overrides)
    return trainer.backward(trainer.plan.draws(0)), take_gradients(trainer.parameters)


def textbook_attention(query, key, value, groups, dropout, rate):
    queries, keys, mixed = groups.queries, groups.keys, []
    padded = queries.split(queries.pad(query)), *(keys.split(keys.pad(x)) for x in (key, value))
    for q, k, v, bias in zip(*padded, groups.biases, strict=True):
        shares = (q @ k.mT / q.shape[-1] ** 0.5 + bias).softmax(dim=-1)
        mixed.append((dropout(shares, rate) @ v).flatten(0, 1))
    return queries.pack(torch.cat(mixed))


@given(
    lengths=st.lists(st.integers(1, 130), min_size=1, max_size=6),
    rate=st.sampled_from([0, 0.3]),
    only_reads=st.booleans(),
)
def test_attention_and_its_gradients_hold_for_any_lengths(lengths, rate, only_reads):
    torch.manual_seed(0)
    lengths, tokens = np.array(lengths), sum(lengths)
    reads = np.union1d(np.cumsum(lengths) - 1, np.arange(0, tokens, 7))
    groups = make_groups(lengths, reads, 3, CPU)[only_reads]
    queries = len(reads) if only_reads else tokens
    inputs = [
        torch.randn(linear.rounded(rows, CPU), 12, requires_grad=True)
        for rows in (queries, tokens, tokens)
    ]
    weights, results = torch.randn(queries, 12), []
    for attend in (attention.attend, textbook_attention):
        mixed = attend(*inputs, groups, Dropout(np.random.default_rng(0)), rate)[:queries]
        results.append((mixed, torch.autograd.grad(mixed, inputs, weights)))
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("family", "activation"), [("bert", "gelu"), ("bert", "relu"), ("mpnet", "gelu")]
)
def test_a_step_with_dropout_has_autograds_gradients(
    config, tmp_path, monkeypatch, family, activation
):
    sizes = {"hidden_act": activation, "initializer_range": 0.2}
    config["model"]["encoder"] = save_small_encoder(tmp_path / "encoder", family, **sizes)
    found = step_of(config)
    monkeypatch.setattr(fast, "attend", textbook_attention)
    torch.testing.assert_close(found, step_of(config), atol=2e-6, rtol=1e-3)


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
