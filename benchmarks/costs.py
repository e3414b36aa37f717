"""Compares the cost model's step times with timed steps of a space's first trials, on one core.

python -m benchmarks.costs space.yaml
"""

import argparse
import time

from dialsweep.api import open_space
from dialsweep.stages.costs.machine import measure
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.pretrain import PRETRAIN
from dialsweep.sweep.resources.machine import usable_cores
from dialsweep.sweep.scheduler.plan import Plan
from dialsweep.sweep.setup import Setup
from dialsweep.training.finetuning import build_model, finetuning_trainer
from dialsweep.training.hardware import torch_resources
from dialsweep.training.pretraining import pretraining_trainer
from dialsweep.training.trainer import Trainer


def _print_row(about: str, estimate: float, trainer: Trainer, steps: int) -> None:
    """Takes the mean CPU time of steps spread over the run, since a loss may start late."""
    trainer.advance()
    started = time.process_time()
    for number in range(steps):
        trainer.step = int((number + 0.5) / steps * trainer.plan.steps)
        trainer.advance()
    timed = (time.process_time() - started) / steps
    print(f"| {about} | {1e3 * estimate:.0f} | {1e3 * timed:.0f} | {estimate / timed:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("space")
    parser.add_argument("--steps", type=int, default=12)
    given = parser.parse_args()
    setup = Setup(open_space(given.space))
    print("| Step | Estimated, ms | Timed, ms | Ratio |\n|---|---|---|---|")
    with torch_resources(1, gpu=False):
        for job in map(Plan(setup).run_job, setup.listed_trials):
            config, inputs, machine = job.config, job.prepared.inputs(), measure(usable_cores())
            name, frozen = config.model.encoder.rpartition("/")[2], config.train.frozen_layers
            if need := job.needs.get("pretraining"):
                text = need.shards["text"].open()
                trainer = pretraining_trainer(config, inputs.base, inputs.vocabulary, text)
                estimate = PRETRAIN.step_seconds(Workload.of(need, machine))
                _print_row(f"{name}, pretraining", estimate, trainer, given.steps)
            losses = "+".join(["stl", *config.train.losses.enabled()])
            about = f"{name}, {losses}, context {config.model.context_turns}, {frozen} frozen"
            trainer = finetuning_trainer(config, inputs, build_model(config, inputs))
            _print_row(about, Workload.of(job, machine).step(), trainer, given.steps)


if __name__ == "__main__":
    main()
