"""Every stage, loss and task on torch's `meta` device, which shows a tensor left on the CPU."""

import pytest
import torch

from benchmarks import gpu_checks
from dialsweep.settings.losses import Losses, Objectives
from dialsweep.stages.stage import stages
from dialsweep.tasks import TASKS
from tests.cuda.meta import META, meta_as_gpu


@pytest.mark.slow
def test_no_stage_loss_or_task_leaves_a_tensor_on_the_cpu(tmp_path):
    assert gpu_checks.SWEEPS.keys() == TASKS.keys()
    assert gpu_checks.LOSSES.keys() == Losses.kinds().keys()
    assert gpu_checks.PRETRAINING["objectives"].keys() == Objectives.kinds().keys()
    seen = {"measure"}  # it takes the steps of the other stages, and asks CUDA for their memory
    for task in TASKS:
        with meta_as_gpu() as device:
            seen |= gpu_checks.stages_run(task, tmp_path)
        assert device.operations > 100
    assert seen == stages().keys()


def test_the_stand_in_refuses_a_tensor_that_was_left_on_the_cpu():
    with meta_as_gpu():
        table, left = torch.ones(3, 2, device=META), torch.zeros(2, dtype=torch.long)
        assert (table[left] * torch.tensor(2)).is_meta
        for mistake in (torch.embedding, torch.add, lambda a, b: a @ b.float()):
            with pytest.raises(RuntimeError, match=r"shape \[2\] on the CPU"):
                mistake(table, left)
