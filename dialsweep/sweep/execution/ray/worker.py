"""The Ray actor that performs jobs. It is reused, and keeps its shards from one job to the next."""

import gc
import importlib
import os
from typing import Any

import ray
import torch
from ray import tune

from dialsweep.batches.shards import Corpus
from dialsweep.batches.streaming import StreamedCorpus, open_corpus
from dialsweep.core.dialogue import Json
from dialsweep.stages.job import Assignment
from dialsweep.storage.location import Location
from dialsweep.sweep.execution.contract import Events, guarded, perform
from dialsweep.sweep.execution.ray.reading import read_with_ray_data

_MOST_KEPT_BYTES = 64 << 20
"""A larger set is let go when a job does not list it."""


class Worker(tune.Trainable):
    """Tune calls `step` again and again, and each call gives the next event of the present job."""

    @classmethod
    def default_resource_request(cls, config: Json) -> Any:
        return tune.PlacementGroupFactory([{"CPU": config["cpu"], "GPU": config["gpu"]}])

    def setup(self, config: Json) -> None:
        # It takes seconds, which would otherwise count as the first job's and skew the forecasts.
        gc.disable()  # looking for garbage would take a fifth of that time
        importlib.import_module("transformers.models.bert.modeling_bert")
        importlib.import_module("ray.data")
        gc.freeze()  # or the collection before each job would walk all of the libraries' objects
        gc.enable()
        os.environ["RAY_DATA_USAGE_DISABLED"] = "1"  # its actor would keep this node from ending
        self._corpora: dict[str, Corpus] = {}
        self._begin(config)

    def reset_config(self, config: Json) -> bool:
        self._events.close()  # a stopped trial's model is still held by its generator
        self._begin(config)
        return True

    def _begin(self, config: Json) -> None:
        gc.collect()
        torch.cuda.empty_cache()
        self._folders, self._has_begun = config["folders"], False
        for key in self._corpora.keys() - self._folders.keys():
            if sum(each.dialogues.nbytes for each in self._corpora[key].shards) > _MOST_KEPT_BYTES:
                del self._corpora[key]
        assignment = Assignment.model_validate_json(config["assignment"])
        self._events = guarded(self.perform(assignment), assignment)

    def corpus(self, key: str) -> Corpus:
        if key in self._corpora:
            return self._corpora[key]
        corpus = open_corpus(Location(self._folders[key]), read_with_ray_data)
        if not isinstance(corpus, StreamedCorpus):
            self._corpora[key] = corpus
        return corpus

    def perform(self, assignment: Assignment) -> Events:
        yield from perform(assignment, self.corpus)

    def step(self) -> Json:
        if not self._has_begun:  # the driver learns of the node before the job can end the worker
            self._has_begun = True
            return {"node": ray.get_runtime_context().get_node_id()}
        event = next(self._events)
        if event.failure:  # other jobs on this GPU should get the memory back at once
            gc.collect()
            torch.cuda.empty_cache()
        return {"event": event.model_dump_json()}
