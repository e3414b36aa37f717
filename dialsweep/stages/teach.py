"""The stage in which one trained model labels the turns that distilling's students learn."""

import time

import numpy as np
import torch

from dialsweep.core.scoring import Item
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.job import Finished, Job, Stored, Work
from dialsweep.stages.labeler import Answers
from dialsweep.stages.stage import Events, Stage, register_stage, stages
from dialsweep.training.loop import Progress
from dialsweep.training.tensors import load_tensors, save_tensors

_FILE = "answers.safetensors"
_CHUNK = 1024  # examples between two reports of progress
_SPAN_BYTES = 300  # for each example, in a task that tags spans


def load_answers(stored: Stored) -> tuple[Answers, float]:
    """A model's answers for the turns that students learn, and its threshold."""
    tensors, description = load_tensors(stored.file(_FILE))
    spans = description["spans"]
    return Answers(
        [(a, b, c) for a, b, c in tensors["places"].tolist()],
        tensors["probabilities"].numpy(),
        spans and [(tuple(place), head, Item(*item)) for place, head, item in spans],
    ), description["threshold"]


class Teach(Stage):
    name = "teach"
    version = 2

    def job(self, teacher: Job, taught: DialogueSet) -> Job:
        prepared = teacher.prepared
        shards = {"taught": stages()[teacher.stage].tokenize(prepared, taught)}
        name = self.job_name(teacher.name, shards["taught"].key)
        title = f"labelling by {teacher.model_title}"
        return Job(self.name, name, title, teacher.config, prepared, shards, {"teacher": teacher})

    def run(self, work: Work) -> Events:
        started, stored = time.monotonic(), work.needs["teacher"]
        teacher, taught = stages()[stored.stage].labeler(stored), work.corpus("taught")
        examples, parts = teacher.examples(taught, labeled=False), []
        for start in range(0, len(examples), _CHUNK):
            yield Progress(start, len(examples), time.monotonic() - started)
            parts.append(teacher.answers(taught, examples[start : start + _CHUNK]))
        answers = Answers.joined(parts)
        tensors = {
            "places": torch.from_numpy(np.array(answers.places, np.int32)),
            "probabilities": torch.from_numpy(answers.probabilities),
        }
        description = {"spans": answers.spans, "threshold": teacher.threshold}
        save_tensors(work.folder / _FILE, tensors, description)
        yield Finished({"seconds": time.monotonic() - started}, (_FILE,))

    def seconds(self, load: Workload) -> float:
        return load.reading(load.sets.values())

    def stored_bytes(self, job: Job) -> float:
        labels = job.prepared.labels(job.config.task)
        turns = sum(each.counts["turns"] for each in job.shards.values())
        return turns * (12 + 4 * len(labels.acts) + _SPAN_BYTES * bool(labels.spans))


register_stage(TEACH := Teach())
