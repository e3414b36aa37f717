"""The stage in which one trained model labels the dev set and the turns that students learn."""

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


def load_answers(stored: Stored) -> dict[str, Answers]:
    """The teacher's answers for `dev` and for `taught`, and the dev set's labels as `gold`."""
    tensors, description = load_tensors(stored.file(_FILE))
    return {
        key: Answers(
            [(a, b, c) for a, b, c in tensors[f"{key}.places"].tolist()],
            tensors[f"{key}.probabilities"].numpy(),
            spans and [(tuple(place), head, Item(*item)) for place, head, item in spans],
        )
        for key, spans in description["spans"].items()
    }


class Teach(Stage):
    name = "teach"

    def job(self, teacher: Job, taught: DialogueSet) -> Job:
        prepared, tokenize = teacher.prepared, stages()[teacher.stage].tokenize
        shards = {
            "dev": tokenize(prepared, prepared.sets.dev),
            "taught": tokenize(prepared, taught),
        }
        name = self.job_name(teacher.name, shards["taught"].key)
        title = f"labelling by {teacher.title}"
        return Job(self.name, name, title, teacher.config, prepared, shards, {"teacher": teacher})

    def run(self, work: Work) -> Events:
        started, stored = time.monotonic(), work.needs["teacher"]
        teacher = stages()[stored.stage].labeler(stored)
        dev, taught = work.corpus("dev"), work.corpus("taught")
        examples = teacher.examples(dev, labeled=True)
        answers = {"dev": teacher.answers(dev, examples), "gold": teacher.gold(dev, examples)}
        examples, parts = teacher.examples(taught, labeled=False), []
        for start in range(0, len(examples), _CHUNK):
            yield Progress(start, len(examples), time.monotonic() - started)
            parts.append(teacher.answers(taught, examples[start : start + _CHUNK]))
        answers["taught"] = Answers.joined(parts)
        tensors = {}
        for key, each in answers.items():
            tensors[f"{key}.places"] = torch.from_numpy(np.array(each.places, np.int32))
            tensors[f"{key}.probabilities"] = torch.from_numpy(each.probabilities)
        spans = {key: each.spans for key, each in answers.items()}
        save_tensors(work.folder / _FILE, tensors, {"spans": spans})
        yield Finished({"seconds": time.monotonic() - started}, (_FILE,))

    def seconds(self, load: Workload) -> float:
        return load.reading(load.sets.values())

    def stored_bytes(self, job: Job) -> float:
        labels = job.prepared.labels(job.config.task)
        turns = sum(each.counts["turns"] for each in job.shards.values())
        return 2 * turns * (12 + 4 * len(labels.acts) + _SPAN_BYTES * bool(labels.spans))


register_stage(TEACH := Teach())
