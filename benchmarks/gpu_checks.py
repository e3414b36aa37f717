"""The checks of `python -m benchmarks.gpu`, which the tests run too.

Each takes an empty folder, and returns what it found in a few words or raises. A docstring is its
row's title. Without a GPU, a check runs on the CPU if it can, and raises `Skipped` if it cannot.
"""

import os
import time
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import torch

from benchmarks import synthetic
from dialsweep.encoder import attention
from dialsweep.settings.recipe import Recipe
from dialsweep.storage.location import Location
from dialsweep.training.finetuning import (
    Evaluated,
    Inputs,
    build_model,
    finetune,
    finetuning_trainer,
)
from dialsweep.training.hardware import (
    best_device,
    compute_type,
    free_gpu_memory,
    is_out_of_memory,
    torch_resources,
)
from dialsweep.training.measuring import gpu_memory, take_steps
from dialsweep.training.pretraining import StoredEncoder, pretrain
from dialsweep.training.trainer import Trainer

LOSSES = {"mtl": True, "dal": {"start_after": 0, "teacher": "ema"}, "mlm": {"softmax": "corpus"}}
_OBJECTIVES = {"mlm": True, "sbo": {"softmax": "corpus"}, "pmo": True}
PRETRAINING = {"objectives": _OBJECTIVES, "max_steps": 2, "batch_size": 4}
_STUDENT = {"distill.teachers": 1, "distill.max_turns": 20}
SWEEPS = {
    "acts": {"pretrain": PRETRAINING, "train.probe": True, "train.losses": LOSSES, **_STUDENT},
    "slu": {
        "model.context": "pooled",
        "choose_by": "target",
        "folds": 2,
        "adapt": {"steps": 1, "frozen_layers": 1, "losses": {"mtl": True, "dal": True}},
        **_STUDENT,
    },
    "csrl": {"model.context_turns": "all", "train.losses": {"mtl": True, "mlm": True}},
}
"""One small sweep for each task. Between them they have every stage and every loss."""


class Skipped(Exception):
    """The check cannot run on this machine, for the reason given."""


def _needs_gpu() -> None:
    if best_device().type != "cuda":
        raise Skipped("there is no GPU")


def _inputs(folder: Path) -> Inputs:
    return synthetic.inputs(folder / "base", "tiny", dialogues=6)


def _recipe(precision: str = "auto", context: str = "joint", **train) -> Recipe:
    model = {"init": "random", "precision": precision, "context_turns": 1, "pooling": "turn_mean"}
    model["context"] = context
    return Recipe(task="acts", model=model, train={"lr": 1e-3, **train}, pretrain=PRETRAINING)


def _trainer(inputs: Inputs, precision: str = "auto", context: str = "joint") -> Trainer:
    recipe = _recipe(precision, context, losses=LOSSES)
    return finetuning_trainer(recipe, inputs, build_model(recipe, inputs))


def _compare_with_cpu(
    folder: Path, precision: str, context: str = "joint", *, atol: float, rtol: float
) -> str:
    def result(precision: str) -> dict[str, torch.Tensor]:
        trainer = _trainer(inputs, precision, context)
        losses = trainer.backward(trainer.plan.draws(0), dropout=False)
        is_fp16 = compute_type(best_device(), precision) == torch.float16
        scale = trainer.state()["scaler/scale"].item() if is_fp16 else 1
        found = {n: p.grad / scale for n, p in trainer.parameters.items() if p.grad is not None}
        return {name: each.float().cpu() for name, each in (losses | found).items()}

    inputs = _inputs(folder)
    with torch_resources(None, gpu=False):
        expected = result("fp32")
    with patch.object(attention, "stepwise", attention.fused):  # the GPU's code, on any machine
        found = result(precision)
    torch.testing.assert_close(found, expected, atol=atol, rtol=rtol)
    return f"within {max((found[name] - expected[name]).abs().max() for name in found):.0e}"


def fp32_matches(folder: Path) -> str:
    """fp32 losses and gradients equal the CPU's"""
    return _compare_with_cpu(folder, "fp32", atol=1e-4, rtol=1e-3)


def pooled_context_matches(folder: Path) -> str:
    """So do those of a model with pooled context"""
    return _compare_with_cpu(folder, "fp32", "pooled", atol=1e-4, rtol=1e-3)


def mixed_precision_matches(folder: Path) -> str:
    """Mixed precision stays close to them"""
    _needs_gpu()
    difference = _compare_with_cpu(folder, "auto", atol=1e-2, rtol=5e-2)
    return f"{compute_type(best_device(), 'auto')}, {difference}"


def run_resumes(folder: Path) -> str:
    """A run that was cut resumes, and its loss falls"""
    given = _recipe(epochs=4), _inputs(folder), Location(str(folder / "run"))
    next(islice((each for each in finetune(*given) if isinstance(each, Evaluated)), 1, None))
    start, *_, last = finetune(*given)
    first_loss, *_, last_loss = (each["losses"]["stl"] for each in last.evaluations)
    assert start.step == start.steps // 2, f"it went on from step {start.step} of {start.steps}"
    assert last_loss < first_loss, f"the loss rose from {first_loss} to {last_loss}"
    return f"from {first_loss:.3f} to {last_loss:.3f}"


def fp16_resumes(folder: Path) -> str:
    """fp16 keeps its loss scale in a checkpoint"""
    inputs = _inputs(folder)
    # A CPU is very slow in fp16, so there only the scaling is tried.
    dtype = torch.float16 if best_device().type == "cuda" else torch.float32
    with (
        patch("dialsweep.training.hardware.compute_type", return_value=dtype),
        patch("dialsweep.training.trainer.compute_type", return_value=torch.float16),
    ):
        first, second = _trainer(inputs), _trainer(inputs)
        start = first.state()["scaler/scale"].item()
        # One step overflows, which halves the scale.
        with first.encoder.rows.register_hook(lambda gradient: gradient * torch.inf):
            first.advance()
        first.advance()
        second.restore(first.state(), first.step)
        for trainer in (first, second):
            trainer.advance()
    for key in ("scaler/_growth_tracker", "scaler/scale"):
        kept, found = first.state()[key].item(), second.state()[key].item()
        assert kept == found, f"{key} is {found} and not {kept}"
    assert kept < start, "an overflow did not lower the scale"
    return f"{kept:g}"


def pretraining_stores(folder: Path) -> str:
    """Pretraining with every objective stores an encoder"""
    stored, inputs = StoredEncoder.under(str(folder), "key"), _inputs(folder)
    list(pretrain(_recipe(), inputs.base, inputs.vocabulary, inputs.unlabeled, stored))
    assert stored.seconds(), "nothing was stored"
    return f"{stored.seconds():.1f} s"


def step_never_waits(folder: Path) -> str:
    """A step never waits for the GPU"""
    _needs_gpu()
    for context in ("joint", "pooled"):
        trainer = _trainer(_inputs(folder), context=context)
        trainer.advance()
        torch.cuda.set_sync_debug_mode("error")
        try:
            trainer.advance()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return ""


def attention_needs_no_plan(folder: Path) -> str:
    """Attention does not use cuDNN, which plans for each shape"""
    trainer = _trainer(_inputs(folder))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        trainer.advance()
    prefix = "aten::_scaled_dot_product_"
    used = {each.key for each in profile.key_averages() if each.key.startswith(prefix)}
    names = ", ".join(sorted(name.removeprefix(prefix) for name in used if "backward" not in name))
    assert names and "cudnn" not in names, f"it used {names or 'no fused kernel'}"
    return names


def memory_is_measured(folder: Path) -> str:
    """A trial's memory and the free memory are measured"""
    _needs_gpu()
    torch.cuda.reset_peak_memory_stats()
    trained_bytes = take_steps(_recipe(losses=LOSSES), _inputs(folder))
    peak, free = gpu_memory()[0], free_gpu_memory()
    assert 3 * trained_bytes / 2 < peak < free, f"a peak of {peak} with {free} free"
    return f"{peak / 1e6:.0f} MB of {free / 1e6:.0f} MB"


def full_device_is_recognised(folder: Path) -> str:
    """Running out of memory is recognised"""
    try:
        torch.empty(2**58, dtype=torch.uint8, device=best_device())
    except RuntimeError as error:
        assert is_out_of_memory(error), f"this was not: {error}"
        return type(error).__name__
    raise AssertionError("the allocation succeeded")


def gpu_can_be_left_alone(folder: Path) -> str:
    """A job that is given no GPU trains on the CPU"""
    _needs_gpu()
    with torch_resources(None, gpu=False):
        trainer = _trainer(_inputs(folder))
        trainer.advance()
    assert trainer.encoder.device.type == "cpu", "it trained on the GPU"
    return ""


def stages_run(task: str, folder: Path) -> set[str]:
    """Runs one of `SWEEPS` in this process, with a GPU for each job. Returns its stages."""
    import dialsweep
    from dialsweep.sweep.resources.clusters import Node
    from tests.in_process import Workers
    from tests.support import save_small_encoder, small_config, with_spans

    (folder := folder / task).mkdir()
    space = small_config(save_small_encoder(folder / "encoder"), folder, dialogues=4)
    space, workers = with_spans(space, task), Workers(raise_errors=True)
    if "folds" in SWEEPS[task]:
        space["data"]["target"] = space["data"].pop("dev")
    short = {"train.epochs": 1, "train.evaluations": 1, "sweep.resources.gpu": 1}
    with (
        patch.dict(os.environ, DIALSWEEP_CACHE=str(folder / "cache")),
        patch.object(workers, "nodes", lambda: [Node(1, gpus=1)]),
        patch("dialsweep.sweep.run.open_executor", workers),
    ):
        dialsweep.run(space, folder / "sweep", trials=1, overrides=short | SWEEPS[task])
    return {job.stage for job in workers.jobs}


def every_stage_runs(folder: Path) -> str:
    """Every stage, loss and task runs, without Ray"""
    _needs_gpu()
    try:
        found = [stages_run(task, folder) for task in SWEEPS]
    except ModuleNotFoundError as error:
        raise Skipped(f"{error.name} is not installed") from None
    return ", ".join(sorted(set().union(*found)))


def sweep_finishes(folder: Path) -> str:
    """A small sweep finishes under Ray"""
    if not find_spec("ray"):
        raise Skipped("Ray is not installed")
    import dialsweep
    from tests.support import save_small_encoder, small_config

    space = small_config(save_small_encoder(folder / "encoder"), folder, dialogues=6)
    space["train"]["lr"] = {"loguniform": [1e-3, 1e-2]}
    started = time.monotonic()
    with patch.dict(os.environ, DIALSWEEP_CACHE=str(folder / "cache")):
        status = dialsweep.run(space, folder / "sweep", hours=4 / 60)
    errors = [each["error"] for each in status["trials"] if each["error"]]
    assert not errors, errors[0]
    assert status["state"] == "finished", f"it is {status['state']}"
    return f"{len(status['trials'])} trials in {time.monotonic() - started:.0f} s"


CHECKS = (
    fp32_matches,
    pooled_context_matches,
    mixed_precision_matches,
    run_resumes,
    fp16_resumes,
    pretraining_stores,
    step_never_waits,
    attention_needs_no_plan,
    memory_is_measured,
    full_device_is_recognised,
    gpu_can_be_left_alone,
    every_stage_runs,
    sweep_finishes,
)
