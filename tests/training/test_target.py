"""Training on a few labelled turns of the new domain."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from dialsweep.storage.location import Location
from dialsweep.training.evaluation import predict
from dialsweep.training.finetuning import build_model, finetune, load_model
from dialsweep.training.mixing import LabeledBatches, target_rows
from tests.support import prepared, read_lines, write_lines


def with_target(config, overrides=None):
    """The recipe and its inputs, with the config's test set as the target's labels."""
    recipe, ready = prepared(config, overrides)
    return recipe, replace(ready.inputs(), target=ready.tests["test"].open())


def batches(config, overrides=None):
    recipe, inputs = with_target(config, overrides)
    model = build_model(recipe, inputs)
    return LabeledBatches(recipe, recipe.train, model, inputs.train, inputs.target), model, inputs


@pytest.mark.parametrize(
    ("share", "size", "rows"), [(0, 16, 0), (0.01, 16, 1), (0.25, 16, 4), (0.99, 16, 15), (1, 8, 8)]
)
def test_rounding_leaves_out_neither_set(share, size, rows):
    assert target_rows(share, size) == rows


@pytest.mark.parametrize("share", [0.25, 0.5, 1])
def test_every_batch_has_its_share_of_the_target_and_all_turns_get_their_go(config, share):
    mixed, model, inputs = batches(config, {"train.target_share": share})
    count = len(model.examples(inputs.target, labeled=True))
    seen = Counter()
    for step in range(count):
        chosen = mixed.at(step)
        target = chosen[chosen[:, 0] >= len(inputs.train.shards)]
        assert len(target) == 16 * share
        seen.update(target[:, 1].tolist())
    assert len(seen) == count
    assert set(seen.values()) == {16 * share}


def test_a_share_of_nothing_gives_the_batches_of_a_run_without_a_target(config):
    mixed, model, inputs = batches(config, {"train.target_share": 0})
    recipe = prepared(config)[0]
    plain = LabeledBatches(recipe, recipe.train, model, inputs.train, None)
    for step in range(12):
        np.testing.assert_array_equal(mixed.at(step), plain.at(step))


def test_a_label_that_only_the_target_has_is_learnt(config, tmp_path):
    dialogues = read_lines(config["data"]["test"])[:3]
    for turn in (turn for dialogue in dialogues for turn in dialogue["turns"]):
        turn["acts"] = ["brand_new"]
    write_lines(config["data"]["test"], dialogues)
    recipe, inputs = with_target(config, {"train.evaluations": 1, "train.epochs": 8})
    folder = Location(str(tmp_path / "run"))
    *_, last = finetune(recipe, inputs, folder)
    by_label = predict(load_model(folder / last.weights), inputs.target).tally().by_label()
    assert by_label["brand_new"]["recall"] > 0.8
