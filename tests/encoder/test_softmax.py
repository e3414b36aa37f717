"""`softmax: corpus`, against the full softmax with every other token's logit at minus infinity."""

from itertools import islice

import numpy as np
import pytest
import torch

from dialsweep.training import loop
from dialsweep.training.pretraining import StoredEncoder, pretrain
from dialsweep.training.tensors import load_tensors
from tests.objectives.test_losses import finetuner, pretrainer, take_gradients
from tests.support import prepared, save_small_encoder

CORPUS = {"softmax": "corpus"}


def losses_and_gradients(trainer):
    """The gradient of the trained rows is written into one for the whole table."""
    losses = trainer.backward(trainer.plan.draws(0))
    gradients, encoder = take_gradients(trainer.parameters), trainer.encoder
    if encoder.rows is not None:
        name = next(n for n, p in encoder.named_parameters("model.encoder") if p is encoder.table)
        gradients[name] = torch.zeros_like(encoder.table)
        gradients[name][encoder._trained_tokens] = gradients.pop("model.encoder.rows")
    return losses, gradients


@torch.no_grad()
def rule_out_other_tokens(trainer, corpus):
    others = np.setdiff1d(np.arange(len(trainer.encoder.table)), corpus.unigram[0])
    assert len(others) > 20
    trainer.encoder.transformer.get_output_embeddings().bias[others] = -1e4
    if "sbo" in trainer.objectives:
        trainer.objectives["sbo"].bias[others] = -1e4


@pytest.mark.parametrize(
    ("family", "tied"),
    [("bert", True), ("bert", False), ("distilbert", True), ("mpnet", True), ("electra", True)],
)
def test_pretraining_scores_only_the_tokens_of_its_text(config, tmp_path, family, tied):
    folder = tmp_path / family
    config["model"]["encoder"] = save_small_encoder(folder, family, tie_word_embeddings=tied)
    restricted = pretrainer(config, objectives={"mlm": CORPUS, "sbo": CORPUS}, batch_size=4)
    full = pretrainer(config, objectives={"mlm": True, "sbo": True}, batch_size=4)
    rule_out_other_tokens(full, full.plan.draws(0)[0].text.corpus)
    assert (restricted.encoder.rows is None) == (family == "electra")
    torch.testing.assert_close(losses_and_gradients(restricted), losses_and_gradients(full))


def test_finetuning_scores_only_the_tokens_of_the_unlabelled_set(config):
    restricted, full = (finetuner(config, {"train.losses.mlm": m})[-1] for m in (CORPUS, True))
    rule_out_other_tokens(full, full.plan.draws(0)[0].unlabeled.corpus)
    torch.testing.assert_close(losses_and_gradients(restricted), losses_and_gradients(full))


def test_a_cut_pretraining_stores_the_trained_rows_and_leaves_the_others(
    config, tmp_path, monkeypatch
):
    for name in ("PROGRESS_SECONDS", "CHECKPOINT_SECONDS"):
        monkeypatch.setattr(loop, name, 0)
    settings = {"objectives": {"mlm": CORPUS}, "batch_size": 4, "max_steps": 4, "lr": 1e-2}
    recipe, ready = prepared(config, {"pretrain": settings})
    text, vocabulary = ready.shards["text"].open(), ready.base.vocabulary
    given = recipe, ready.base.folder, vocabulary, text
    whole, cut = (StoredEncoder.under(str(tmp_path), name) for name in ("whole", "cut"))
    list(islice(pretrain(*given, cut), 2))
    assert cut.checkpoint.size()
    for stored in (whole, cut):
        list(pretrain(*given, stored))
    weights, resumed = (load_tensors(each.weights)[0] for each in (whole, cut))
    torch.testing.assert_close(weights, resumed, atol=0, rtol=0)
    before = pretrainer(config, **settings).encoder.table
    changed = (weights["bert.embeddings.word_embeddings.weight"] != before).any(dim=1)
    assert np.array_equal(np.flatnonzero(changed), np.union1d(text.unigram[0], vocabulary.specials))
