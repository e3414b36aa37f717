"""The stage that times each model on offer, finds its weak spots, and scores it on test."""

import time
from dataclasses import replace
from statistics import median

import numpy as np

from dialsweep.config.schema import Config
from dialsweep.core.dialogue import Json
from dialsweep.core.scoring import Breakdown
from dialsweep.stages.baseline import BaselineModel
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.coverage import coverage
from dialsweep.stages.job import Finished, Job, StageContext, Stored, Work
from dialsweep.stages.stage import Events, Stage, register_stage, stages
from dialsweep.stages.tallies import DEV, SCORED, SPANS, save_tallies, scored_sets
from dialsweep.storage.location import Location
from dialsweep.tasks import TASKS
from dialsweep.training.hardware import torch_resources
from dialsweep.training.loop import Progress
from dialsweep.training.predictions import PREDICTIONS, Predictions

_TIMED_TURNS = 25


def holds_out_new_domain(config: Config) -> bool:
    """Whether the held-out turns are like those that the model is for."""
    is_new = config.data.dev or config.choose_by == "target" or not config.data.target
    return bool(is_new) and config.choose_by != "unlabeled"


def _milliseconds(work: Work, stored: Stored) -> float:
    """The median time to label one tokenized turn on one CPU thread.

    It is the thread's own time, so that the jobs that run beside this one do not count.
    """
    with torch_resources(1, gpu=False):
        model, dev, times = stages()[stored.stage].labeler(stored), work.corpus("dev"), []
        examples = model.examples(dev, labeled=True)
        for at in range(0, len(examples), max(1, len(examples) // _TIMED_TURNS)):
            started = time.thread_time()
            model.answers(dev, examples[at : at + 1])
            times.append(time.thread_time() - started)
    return 1000 * median(times)


class Score(Stage):
    name = "score"
    version = 4

    def at_end(self, context: StageContext) -> list[Job]:
        jobs = []
        for name, model in (*context.baselines.items(), *context.models.items()):
            sets, tokenize = model.prepared.sets, stages()[model.stage].tokenize
            tests = sets.tests
            read = {"dev": sets.dev} | {SCORED + key: each for key, each in tests.items()}
            shards = {key: tokenize(model.prepared, each) for key, each in read.items()}
            jobs.append(
                Job(
                    self.name,
                    self.job_name(model.name, {key: each.key for key, each in shards.items()}),
                    f"scoring {name}",
                    model.config,
                    model.prepared,
                    shards,
                    {"model": model},
                    {"is_new_domain": holds_out_new_domain(model.config)},
                    "measurement",
                )
            )
        return jobs

    def run(self, work: Work) -> Events:
        started, stored, recipe = time.monotonic(), work.needs["model"], work.recipe
        model, sizes = stages()[stored.stage].labeler(stored), Location(stored.folder).files()
        weights = stored.weights or max(sizes, key=lambda name: name.endswith("tensors"))
        output: Json = {"ms": _milliseconds(work, stored), "mb": sizes[weights] / 1e6}
        tests, found = scored_sets(work), {}
        for done, (name, corpus) in enumerate(tests.items()):
            yield Progress(done, len(tests) + 1, time.monotonic() - started)  # dev is read last
            found[name] = model.predictions(corpus)
        held_out = Predictions([], Breakdown())
        if PREDICTIONS in sizes:
            held_out, _ = Predictions.load(Location(stored.folder))
        elif not recipe.is_refitted:
            held_out = model.predictions(work.corpus("dev"))
        found = found or {DEV: held_out}
        tallies = {name: each.tally() for name, each in found.items() if each.rows}
        if isinstance(model, BaselineModel):  # a set may lack its kind of label
            tallies = {name: each for name, each in tallies.items() if len(each.rows)}
        elif (
            held_out.rows and work.settings["is_new_domain"] and TASKS[recipe.task].has_turn_labels
        ):
            output["coverage"] = coverage(held_out)
        if tests:
            output["tests"] = {name: each.scores() for name, each in tallies.items()}
        # A refitted model has learnt the held-out turns, so only a test set shows its own errors.
        name, errors = next(iter(found.items())) if recipe.is_refitted else (DEV, held_out)
        output["confusions"] = errors.confusions()
        if tests and recipe.is_refitted and not isinstance(model, BaselineModel):
            output |= {"errors_on": name, "labels": errors.tally().by_label()}
        parts = {name: model.turn_labels_of(each) for name, each in tallies.items()}
        for name, each in tallies.items():
            is_span = ~np.isin(each.rows[:, 1], parts[name].rows[:, 1])
            parts[SPANS + name] = replace(each, rows=each.rows[is_span])
        file = save_tallies(work.folder, parts)
        yield Finished(output | {"seconds": time.monotonic() - started}, (file,))

    def seconds(self, load: Workload) -> float:
        return load.reading(load.sets.values())


register_stage(Score())
