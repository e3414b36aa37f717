"""The Ray actor that performs jobs. It is reused, and keeps its shards from one job to the next."""

import gc
import importlib
import socket
from collections.abc import Generator, Iterator
from typing import Any

import torch
from ray import tune

from dialsweep.batches.shards import Corpus
from dialsweep.dialogue import Json
from dialsweep.errors import Diverged, InputError
from dialsweep.sweep.jobs import Event, Job, perform


def failure(error: Exception) -> Event:
    text = next(iter(str(error).strip().splitlines()), "")
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in text:
        return Event(error=f"out of memory ({text[:120] or 'MemoryError'})", fault="memory")
    if isinstance(error, OSError | InputError):
        return Event(error=f"on {socket.gethostname()}: {text}", fault="storage")
    return Event(error=text if isinstance(error, Diverged) else f"{type(error).__name__}: {text}")


class Worker(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: Json) -> Any:
        return tune.PlacementGroupFactory([{"CPU": config["cpu"], "GPU": config["gpu"]}])

    def setup(self, config: Json, datasets: dict[str, Any]) -> None:
        # It takes seconds, which would otherwise count as the first job's and skew the forecasts.
        importlib.import_module("transformers.models.bert.modeling_bert")
        gc.freeze()  # or the collection before each job would walk all of the libraries' objects
        self._datasets = datasets
        self._corpora: dict[str, Corpus] = {}
        self._events = self._guarded(config)

    def reset_config(self, config: Json) -> bool:
        self._events.close()  # a stopped trial's model is still held by its generator
        self._events = self._guarded(config)
        return True

    def corpus(self, key: str) -> Corpus:
        """Ray Data streams the blocks as they lie in the object store, without a copy."""
        if key not in self._corpora:
            blocks = self._datasets[key].iter_batches(batch_size=None, batch_format="pyarrow")
            self._corpora[key] = Corpus(blocks)
        return self._corpora[key]

    def perform(self, job: Job) -> Iterator[Event]:
        return perform(job, self.corpus)

    def _guarded(self, config: Json) -> Generator[Event, None, None]:
        """An error ends the job and not the actor, which would cost seconds to start again."""
        gc.collect()
        torch.cuda.empty_cache()
        try:
            yield from self.perform(Job.model_validate_json(config["job"]))
            return
        except Exception as error:
            event = failure(error)
        gc.collect()
        torch.cuda.empty_cache()
        yield event

    def step(self) -> Json:
        return {"event": next(self._events).model_dump_json()}
