"""What a sweep will take on this machine, from a few timed steps of a few of its configs."""

import math
import resource
import sys
from dataclasses import dataclass
from statistics import fmean

import torch

from dialsweep.config.schema import Config
from dialsweep.stages.costs import training_effort
from dialsweep.stages.job import Job
from dialsweep.stages.pretrain import PRETRAIN
from dialsweep.sweep.resources.capacity import Capacity, Node, Planner, trials_per_gpu
from dialsweep.sweep.resources.disk import DiskPlan
from dialsweep.sweep.resources.machine import usable_cores, usable_memory
from dialsweep.sweep.scheduler.forecast import effort, later_jobs, makespan
from dialsweep.sweep.setup import Setup
from dialsweep.training.hardware import torch_resources
from dialsweep.training.measuring import Cost, finetuning_cost, gpu_memory, pretraining_seconds

_CONFIGS = 4
_START_SECONDS = 40  # of Ray and its workers, with the closing report
_HANDOVER_SECONDS = 1.5  # from one run to the next
_RAY_BYTES = 1.2e9  # with the driver and wandb
_SHARED_BYTES = 0.25e9  # the libraries' code, which all processes share


@dataclass(frozen=True)
class Estimate:
    seconds: float
    memory_bytes: float
    disk_bytes: float
    """At the fullest moment, with the encoders that the sweep pretrains."""
    concurrent: int
    gpus: int
    cpus: int


def _spread(items: list[Config], count: int) -> list[Config]:
    return items[:: math.ceil(len(items) / count)] if items else []


def _typical_configs(setup: Setup) -> list[Config]:
    """Each key takes evenly spaced values across these, out of step with the other keys."""
    space = setup.space
    if setup.grid:
        cells = setup.grid[: len(setup.grid) // setup.settings.seeds]
        return _spread(
            [space.row(row).config(params) for row, params, _ in cells], 2 * _CONFIGS + 1
        )
    turn = {key: number for number, key in enumerate(space.dimensions)}
    drawn = [
        space.sample(lambda key, each, n=n: each.at(((n + turn[key]) % _CONFIGS + 0.5) / _CONFIGS))  # type: ignore[misc]
        for n in range(_CONFIGS)
    ]
    distinct = {repr(params): params for params in drawn if space.is_valid(params)}
    return [space.config(params) for params in distinct.values()] or [space.default]


def _run_seconds(setup: Setup, config: Config, cost: Cost, *, tested: bool) -> float:
    turns = {
        key: dialogue_set.counts["turns"]
        for key, dialogue_set in setup.prepare(config).sets.named.items()
    }
    tests = sum(count for key, count in turns.items() if key.startswith("test")) / turns["dev"]
    passes = config.train.evaluations + tests * tested
    return _HANDOVER_SECONDS + cost.training_seconds + passes * cost.evaluation_seconds


def _share_run(setup: Setup) -> float:
    """Of the mean trial's steps. ASHA lets more go on while it has seen few."""
    survival = min(1.0, 1 / setup.settings.stopping.reduction + 1 / setup.trials)
    last = setup.space.default.train.evaluations
    return fmean(survival ** sum(rung <= done for rung in setup.rungs) for done in range(last))


def _peak_memory() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def pretrainings_to_do(setup: Setup) -> list[Job]:
    folders = (
        (j, PRETRAIN.shared_folder(j.name, setup.settings.storage))
        for j in setup.pretrainings or ()
    )
    return [job for job, folder in folders if PRETRAIN.find(folder) is None]


def _pretraining(setup: Setup, configs: list[Config]) -> tuple[int, float]:
    """How many the sweep will do, and the mean seconds of one."""
    if setup.pretrainings is None:
        count, wanted = setup.trials, [each for each in configs if each.pretrain.enabled]
    else:
        wanted = [job.config for job in pretrainings_to_do(setup)]
        count = min(len(wanted), setup.trials)
    times = []
    for config in _spread(wanted, 2):
        prepared = setup.prepare(config)
        times.append(pretraining_seconds(config, prepared.inputs(), prepared.shards["text"].open()))
    return count, fmean(times or [0])


def _disk(plan: DiskPlan, given: Capacity, costs: list[Cost], pretrainings: int) -> float:
    checkpoint = 3 * (plan.model if pretrainings else max(each.trained_bytes for each in costs))
    models = plan.kept_models + given.slots + pretrainings
    expected = plan.fixed + models * plan.model + (given.slots + 0.5) * checkpoint
    return min(expected, plan.cap)


def estimate(setup: Setup) -> Estimate:
    node = Node(usable_cores(), torch.cuda.device_count(), usable_memory())
    planner = Planner.of(setup, disk := DiskPlan.of(setup), [node], elastic=False)
    given, default, configs = planner.plan(), setup.space.default, _typical_configs(setup)
    with torch_resources(default.threads or given.cpu, gpu=given.gpu > 0):
        costs = [finetuning_cost(each, setup.prepare(each).inputs()) for each in configs]
        pretrainings, one_pretraining = _pretraining(setup, configs)
        if setup.finalists:
            default_cost = finetuning_cost(default, setup.prepare(default).inputs())

    def typical(*, tested: bool) -> float:
        pairs = zip(configs, costs, strict=True)
        return fmean(_run_seconds(setup, *pair, tested=tested) for pair in pairs)

    work = pretrainings * one_pretraining
    work += setup.trials * _share_run(setup) * typical(tested=bool(setup.grid))
    if setup.finalists:
        per_seed = setup.finalists * typical(tested=False) + typical(tested=True)
        per_seed += sum(_run_seconds(setup, default, default_cost, tested=t) for t in (False, True))
        work += setup.settings.confirm.seeds * per_seed
    if given.gpu and (measured := gpu_memory()):
        given = planner.plan(trials_per_gpu(*measured))
    at_once = min(given.slots, node.gpus) if given.gpu else given.slots  # a GPU's time is shared
    rate = typical(tested=False) / fmean(training_effort(c, setup.prepare(c)) for c in configs)
    later = makespan(later_jobs(setup), lambda j: _HANDOVER_SECONDS + rate * effort(j), at_once)
    return Estimate(
        _START_SECONDS + later + max(work / at_once, one_pretraining + typical(tested=False)),
        _RAY_BYTES + given.slots * (_peak_memory() - _SHARED_BYTES),
        _disk(disk, given, costs, pretrainings),
        given.slots,
        node.gpus if given.gpu else 0,
        node.cpus,
    )
