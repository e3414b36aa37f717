"""What the rest of the package asks of a task."""

import pytest
import torch

import dialsweep
from dialsweep.core.dialogue import Argument, Predicate, Slot, Turn
from dialsweep.settings.model import ModelSettings
from dialsweep.settings.tasks import TASK_OUTLINES
from dialsweep.tasks import TASKS, register_task, task_for
from dialsweep.tasks.task import Labels
from tests.support import prepared, write_lines


def test_a_name_is_registered_once():
    with pytest.raises(dialsweep.InputError, match="already a task named 'acts'"):
        register_task("acts", TASKS["slu"])


def test_a_misspelt_task_gets_the_nearest_name(config):
    with pytest.raises(dialsweep.InputError, match=r"task: 'act' .* Did you mean 'acts'\?"):
        prepared(config | {"task": "act"})


def test_the_task_is_chosen_by_the_richest_labels():
    plain, slotted = Turn("user", "hi", ("a",)), Turn("user", "hi", (), (Slot("s", 0, 2),))
    roles = Turn("user", "hi", predicates=(Predicate(0, 2, (Argument("A0", speaker="user"),)),))
    sets = [[], [plain], [plain, slotted], [plain, roles, slotted]]
    assert list(map(task_for, sets)) == ["acts", "acts", "slu", "csrl"]


def test_asking_about_heads_draws_no_random_number():
    before = torch.get_rng_state()
    assert all(task.outline() == TASK_OUTLINES[name] for name, task in TASKS.items())
    labels = Labels([0], {"a": 0.5, "b": 0.5}, ["s"])
    assert TASKS["slu"].head_parameters(10, labels, ModelSettings()) == 11 * (2 + 3)
    assert torch.equal(before, torch.get_rng_state())


def test_the_labels_of_several_corpora_are_joined(config):
    for key, label in [("train", "b"), ("dev", "a")]:
        slots = [{"label": label, "start": 0, "end": 3}]
        turn = {"speaker": "user", "text": f"two {label}", "acts": [label], "slots": slots}
        write_lines(config["data"][key], [{"turns": [turn]}])
    shards = prepared(config | {"task": "slu"})[1].shards
    labels = TASKS["slu"].labels(shards["train"].open(), shards["dev"].open())
    habits = {label: {"count": 1, "cuts_words": False, "followed_by": {}} for label in "ab"}
    assert labels == Labels([0], {"a": 0.5, "b": 0.5}, ["a", "b"], True, habits)
