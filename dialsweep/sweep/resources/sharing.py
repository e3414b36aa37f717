"""Shares out the machines' cores and GPUs, after measuring what a trial takes of a GPU."""

from dataclasses import replace

from dialsweep.record.ledger import Ledger
from dialsweep.record.model import Record
from dialsweep.report.words import counted
from dialsweep.stages.measure import MEASURE
from dialsweep.sweep.execution.executor import Executor
from dialsweep.sweep.monitor.reporter import Reporter
from dialsweep.sweep.monitor.terminal import Display
from dialsweep.sweep.resources.capacity import Capacity, Planner, trials_per_gpu
from dialsweep.sweep.resources.disk import DiskPlan
from dialsweep.sweep.resources.store import Store
from dialsweep.sweep.scheduler.job_queue import JobQueue
from dialsweep.sweep.scheduler.scheduler import Scheduler
from dialsweep.sweep.setup import Setup


def share_out(
    setup: Setup, disk: DiskPlan, executor: Executor, store: Store, display: Display
) -> Capacity:
    planner = Planner.of(setup, disk, executor.nodes(), elastic=executor.on_cluster)
    given = planner.plan()
    if planner.needs_measuring:
        jobs = [MEASURE.job(config, setup.prepare(config)) for config in setup.space.largest()]
        ledger, reporter = Ledger(Record()), Reporter(display, on_cluster=executor.on_cluster)
        executor.run(
            Scheduler(JobQueue(jobs), ledger, store, replace(given, slots=1, gpu=1), reporter)
        )
        # A config that failed even on a whole GPU shares it with nothing.
        found = [each.output.get("gpu_memory", (1, 0)) for each in ledger.record.results]
        if all(found):
            given = planner.plan(min(trials_per_gpu(*each) for each in found))
        else:
            display.warn(
                "Ray counts a GPU that torch cannot use, so the sweep runs on the CPU's cores. "
                "For an NVIDIA GPU, install torch's CUDA build and a driver that suits it."
            )
            given = replace(planner, nodes=[replace(n, gpus=0) for n in planner.nodes]).plan()
    each = f"{given.gpu:.2g} of a GPU" if given.gpu else counted(given.cpu, "CPU thread")
    display.say(f"Running {given.slots} at a time, each on {each}.")
    return given
