"""The stage that times each model on offer, finds what it confuses, and scores it on test."""

import time
from statistics import median

from dialsweep.core.dialogue import Json
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.job import Finished, Job, StageContext, Stored, Work
from dialsweep.stages.stage import Events, Stage, register_stage, stages
from dialsweep.stages.tallies import DEV, SCORED, save_tallies, scored_sets
from dialsweep.storage.location import Location
from dialsweep.training.hardware import torch_resources
from dialsweep.training.loop import Progress
from dialsweep.training.predictions import PREDICTIONS, Predictions

_TIMED_TURNS = 25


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
    version = 3

    def at_end(self, context: StageContext) -> list[Job]:
        jobs = []
        for name, model in {**context.baselines, **context.models}.items():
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
                    {},
                    "measurement",
                )
            )
        return jobs

    def run(self, work: Work) -> Events:
        started, stored = time.monotonic(), work.needs["model"]
        model = stages()[stored.stage].labeler(stored)
        tests, tallies = scored_sets(work), {}
        for done, (name, corpus) in enumerate(tests.items()):
            yield Progress(done, len(tests) + 1, time.monotonic() - started)  # dev is read last
            tallies[name] = model.predictions(corpus).tally()
        sizes = Location(stored.folder).files()
        output: Json = {
            "ms": _milliseconds(work, stored),
            "mb": sizes[stored.weights or max(sizes, key=lambda name: name.endswith("tensors"))]
            / 1e6,
        }
        if tests:
            output["tests"] = {name: each.scores() for name, each in tallies.items()}
        held_out = None
        if PREDICTIONS in sizes:
            held_out, _ = Predictions.load(Location(stored.folder))
        elif not work.recipe.is_refitted:
            held_out = model.predictions(work.corpus("dev"))
        output["confusions"] = held_out.confusions() if held_out else []
        if held_out and held_out.rows and not tests:
            tallies[DEV] = held_out.tally()
        turn_tallies = {name: model.turn_labels_of(each) for name, each in tallies.items()}
        output["tags_spans"] = any(
            len(turn_tallies[k].rows) < len(v.rows) for k, v in tallies.items()
        )
        output["turn_labels"] = {name: each.scores() for name, each in turn_tallies.items()}
        file = save_tallies(work.folder, turn_tallies)
        yield Finished(output | {"seconds": time.monotonic() - started}, (file,))

    def seconds(self, load: Workload) -> float:
        return load.reading(load.sets.values())


register_stage(Score())
