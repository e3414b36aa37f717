"""Compares the step times that `init` estimates with timed steps, on one core.

python -m benchmarks.costs --data train.jsonl --unlabeled raw.jsonl
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace

from dialsweep.api import open_space
from dialsweep.core.dialogue import Json
from dialsweep.data.prepared import Preparer
from dialsweep.starter.machine import measure
from dialsweep.starter.reading import read_sets
from dialsweep.starter.sizing import TrainingPlan, plan_for
from dialsweep.starter.tree import starter_tree
from dialsweep.sweep.resources.machine import usable_cores
from dialsweep.training.finetuning import build_model, finetuning_trainer
from dialsweep.training.hardware import torch_resources
from dialsweep.training.pretraining import pretraining_trainer
from dialsweep.training.trainer import Trainer


def _step_seconds(trainer: Trainer, steps: int) -> float:
    """The mean CPU time of steps spread over the run, since a loss may start late."""
    trainer.advance()
    started = time.process_time()
    for number in range(steps):
        trainer.step = int((number + 0.5) / steps * trainer.plan.steps)
        trainer.advance()
    return (time.process_time() - started) / steps


def _rows(plan: TrainingPlan, data: Json, steps: int) -> Iterator[tuple[str, float, float]]:
    """Each kind of step in the plan, with its estimated and its measured seconds."""
    space, prepare = open_space(starter_tree(plan, data, {})), Preparer()
    for run, params in zip(plan.listed, [space.defaults, *space.starting_points()], strict=True):
        config = space.config(params)
        prepared = prepare(config, config.data)
        inputs, name = prepared.inputs(), run.encoder.name.partition("/")[2]
        costs = replace(plan.costs, machine=measure(usable_cores()))  # the load may have changed
        if run.is_pretrained:
            text = prepared.shards["text"].open()
            trainer = pretraining_trainer(config, inputs.base, inputs.vocabulary, text)
            estimate = costs.pretraining_step(run.encoder)
            yield f"{name}, pretraining", estimate, _step_seconds(trainer, steps)
        trainer = finetuning_trainer(config, inputs, build_model(config, inputs))
        losses = "+".join(["stl", *config.train.losses.enabled()])
        about = f"{name}, {losses}, context {run.context}, {run.frozen_layers} frozen"
        yield about, costs.step(run), _step_seconds(trainer, steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--unlabeled")
    parser.add_argument("--hours", type=float, default=0.5)
    parser.add_argument("--steps", type=int, default=9)
    given = parser.parse_args()
    data = {"train": given.data} | ({"unlabeled": given.unlabeled} if given.unlabeled else {})
    sets = read_sets(open_space({"task": "acts", "data": data}).default.data)
    plan = plan_for(sets, {}, measure(usable_cores()), given.hours)
    print("| Step | Estimated, ms | Timed, ms | Ratio |\n|---|---|---|---|")
    with torch_resources(1, gpu=False):
        for about, estimate, timed in _rows(plan, data, given.steps):
            print(
                f"| {about} | {1e3 * estimate:.0f} | {1e3 * timed:.0f} | {estimate / timed:.2f} |"
            )


if __name__ == "__main__":
    main()
