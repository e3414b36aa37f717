"""The stage that times each model on offer, finds what it confuses, and scores it on test."""

import time
from collections import Counter
from collections.abc import Iterable
from statistics import median

from dialsweep.core.dialogue import Json
from dialsweep.core.scoring import Breakdown, Item
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.job import Finished, Job, StageContext, Stored, Work
from dialsweep.stages.stage import Events, Stage, register_stage, stages
from dialsweep.stages.tallies import DEV, SCORED, save_tallies, scored_sets
from dialsweep.storage.location import Location
from dialsweep.tasks import TASKS
from dialsweep.training.hardware import torch_resources
from dialsweep.training.loop import Progress

_TIMED_TURNS = 25
_MOST_CONFUSIONS = 10


def confusions(judged: Iterable[tuple[list[Item], list[Item]]], names: Breakdown) -> list[Json]:
    """The pairs of labels that are most often mixed up, with the most frequent first.

    A pair counts when one label is missed and the other is wrongly given, by the same head and to
    the same turn or span. Only label names are kept, and no text.
    """
    counts = Counter(
        (names.name(missed.group, missed.label), names.name(added.group, added.label))
        for gold, predicted in judged
        for missed in set(gold) - set(predicted)
        for added in set(predicted) - set(gold)
        if added._replace(label=missed.label) == missed
    )
    ordered = sorted(counts.items(), key=lambda each: (-each[1], each[0]))[:_MOST_CONFUSIONS]
    return [{"label": label, "taken_for": other, "count": n} for (label, other), n in ordered]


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
    version = 2

    def at_end(self, context: StageContext) -> list[Job]:
        jobs = []
        for name, model in {**context.baselines, **context.models}.items():
            sets, tokenize = model.prepared.sets, stages()[model.stage].tokenize
            tests = sets.tests
            dialogue_sets = {"dev": sets.dev} | {
                SCORED + k: v for k, v in (tests or {DEV: sets.dev}).items()
            }
            shards = {
                key: tokenize(model.prepared, dialogue_set)
                for key, dialogue_set in dialogue_sets.items()
            }
            jobs.append(
                Job(
                    self.name,
                    self.job_name(model.name, {key: each.key for key, each in shards.items()}),
                    f"scoring {name}",
                    model.config,
                    model.prepared,
                    shards,
                    {"model": model},
                    {"reads_test": bool(tests)},
                    "measurement",
                )
            )
        return jobs

    def run(self, work: Work) -> Events:
        started, stored = time.monotonic(), work.needs["model"]
        model = stages()[stored.stage].labeler(stored)
        sets, tallies = scored_sets(work), {}
        for done, (name, corpus) in enumerate(sets.items()):
            yield Progress(done, len(sets) + 1, time.monotonic() - started)  # dev is read last
            tallies[name] = model.tally(corpus)
        turn_tallies = {name: model.turn_labels_of(each) for name, each in tallies.items()}
        sizes = Location(stored.folder).files()
        output: Json = {
            "ms": _milliseconds(work, stored),
            "mb": (sizes[stored.weights] if stored.weights else sum(sizes.values())) / 1e6,
            "tags_spans": any(len(turn_tallies[k].rows) < len(v.rows) for k, v in tallies.items()),
        }
        judged = model.judged(work.corpus("dev"))
        output["confusions"] = confusions(judged, TASKS[work.recipe.task].breakdown)
        output["turn_labels"] = {name: each.scores() for name, each in turn_tallies.items()}
        if work.settings["reads_test"]:
            output["tests"] = {name: each.scores() for name, each in tallies.items()}
        file = save_tallies(work.folder, turn_tallies)
        yield Finished(output | {"seconds": time.monotonic() - started}, (file,))

    def seconds(self, load: Workload) -> float:
        return load.reading(load.sets.values())


register_stage(Score())
