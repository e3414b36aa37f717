"""Where jobs keep their files, and which of those files are kept."""

import json
import math
from collections.abc import Collection, Iterable

from dialsweep.config.plugins import plugin_sources
from dialsweep.core.dialogue import Json
from dialsweep.data.encoders import BaseEncoder
from dialsweep.data.sharding import Shards
from dialsweep.record.ledger import Ledger
from dialsweep.record.model import Record, Result, Run, best_first
from dialsweep.search.confirmation import contenders
from dialsweep.settings.recipe import Recipe, SampleSettings
from dialsweep.stages.finetune import Finetune
from dialsweep.stages.job import Assignment, Job, Stored
from dialsweep.stages.stage import stages
from dialsweep.storage.location import Location
from dialsweep.sweep.resources.capacity import Capacity
from dialsweep.sweep.scheduler.plan import teaching_runs
from dialsweep.training.predictions import PREDICTIONS
from dialsweep.training.tensors import read_description


def _stage_of(entry: Run | Result) -> str:
    return entry.stage if isinstance(entry, Result) else Finetune.name


def _possible_winners(record: Record) -> list[Run]:
    if record.finalists:
        return contenders(record)
    return [*best_first(record.trials)[:1], *filter(None, [record.favoured])]


def _is_readable(file: Location) -> bool:
    if file.name.endswith(".safetensors"):
        return read_description(file) is not None
    try:
        return bool(json.loads(file.read()) if file.name.endswith(".json") else file.size())
    except (FileNotFoundError, ValueError):
        return False


class Store:
    """The files of jobs, as the scheduler sees them. Workers write them, and this deletes them.

    Disk is freed by one rule for every stage: a file stays while the record names it, and the
    record names a run's model while that run could still be exported or could still teach. A file
    is deleted only after a record that no longer names it has been saved.
    """

    def __init__(
        self, home: Location, storage: str | None, driver_file: Location, *, resumable: bool = True
    ) -> None:
        self.shards: dict[str, Shards] = {}
        """The shards that jobs have declared, by their keys, for the executor to deliver."""
        self.teachers = 0
        """How many of the best runs keep their models."""
        self.most_shared = math.inf
        """How many shared results this sweep may have on disk at once."""
        self._home, self._storage = home, storage
        self._driver_file, self._resumable = driver_file, resumable
        self._bases: dict[str, str] = {}

    def share(self, bases: Iterable[BaseEncoder]) -> None:
        """Puts the tokenizers with the sweep, and the base encoders where the workers see them."""
        for base in {each.fingerprint: each for each in bases}.values():
            (self._home / "tokenizers" / base.tokenizer.name).upload(base.tokenizer.iterdir())
            if self._storage:
                (copy := Location(self._storage) / "bases" / base.fingerprint).upload(base.files)
                self._bases[base.fingerprint] = copy.uri

    def _folder(self, stage: str, name: str) -> Location:
        shared = stages()[stage].shared_folder(name, self._storage) if stage in stages() else None
        return shared or self._home / "runs" / name

    def folder(self, entry: Run | Result) -> Location:
        return self._folder(_stage_of(entry), entry.name)

    def find(self, job: Job) -> Json | None:
        """The job's output, if some sweep has already stored its result."""
        return stages()[job.stage].find(self._folder(job.stage, job.name))

    def is_whole(self, entry: Run | Result) -> bool:
        """Whether all the files that the record names for a complete job can be read."""
        names = filter(None, (entry.weights, *entry.files))
        return all(_is_readable(self.folder(entry) / name) for name in names)

    def can_use(self, entry: Run | Result) -> bool:
        """Whether another job could read this complete job's result now."""
        if isinstance(entry, Result) and entry.shared:
            return stages()[entry.stage].find(self.folder(entry)) is not None
        has_result = entry.weights or PREDICTIONS in entry.files or not entry.evaluations
        return bool(has_result) and self.is_whole(entry)

    def assign(self, ledger: Ledger, job: Job, threads: int, given: Capacity) -> Assignment:
        self._make_room(ledger)
        self.shards |= {each.key: each for each in job.shards.values()}
        base, entries = job.prepared.base, ledger.record.entries
        recipe = job.config.model_dump(mode="json", include=set(Recipe.model_fields))
        recipe["data"] = {key: recipe["data"][key] for key in SampleSettings.model_fields}
        needs = {key: entries[need.name] for key, need in job.needs.items()}
        return Assignment(
            stage=job.stage,
            name=job.name,
            recipe=recipe | {"threads": threads},
            plugins=plugin_sources(),
            base=self._bases.get(base.fingerprint, str(base.folder)),
            vocabulary=base.vocabulary,
            shards={key: each.key for key, each in job.shards.items()},
            needs={
                key: Stored(
                    stage=_stage_of(e),
                    folder=self.folder(e).uri,
                    weights=e.weights,
                    output=e.output,
                )
                for key, e in needs.items()
            },
            settings=job.settings,
            folds=job.prepared.sets.folds,
            dev_is_from_train=job.prepared.sets.is_dev_held_out,
            folder=self._folder(job.stage, job.name).uri,
            driver_file=self._driver_file.uri,
            resumable=self._resumable,
            cpu=given.cpu,
            gpu=given.gpu,
        )

    def _release(self, ledger: Ledger, stale_results: Collection[str]) -> None:
        """Keeps the best model of each trial that could yet be the winner, and the teachers."""
        record = ledger.record
        trials = {each.trial for each in _possible_winners(record)}
        best = filter(None, map(record.best_run, trials))
        useful = {run.name for run in (*best, *teaching_runs(record, self.teachers))}
        ended = [run for run in record.runs if run.state != "running" and run.name not in useful]
        ledger.released(
            [run.name for run in ended if run.weights],
            [run.name for run in ended if run.labels and run.trial not in trials],
            stale_results,
        )

    def tidy(self, ledger: Ledger, stale_results: Collection[str] = ()) -> None:
        """Lets go of models that nothing needs, and deletes what the record does not name."""
        self._release(ledger, stale_results)
        entries, home, unwanted = ledger.record.entries, self._home / "runs", set(stale_results)
        for path in home.files():
            name, _, file = path.partition("/")
            if (entry := entries.get(name)) and entry.state != "running" and not entry.can_retry:
                wanted = {entry.weights, *entry.files} - {None}
                unwanted |= set() if file in wanted else {path if wanted else name}
        for path in unwanted:
            (home / path).delete()
        for each in ledger.record.results:
            if (
                each.shared
                and each.state == "failed"
                and not each.can_retry
                and not self.can_use(each)
            ):
                self.folder(each).delete()

    def _make_room(self, ledger: Ledger) -> None:
        """Deletes the oldest shared results that this sweep made and no longer needs.

        Those of a trial that could yet win are needed, for its fresh seeds and for its refit.
        """
        record = ledger.record
        if self.most_shared == math.inf:
            return
        entries = record.entries
        users = [e for e in entries.values() if e.state == "running"] + _possible_winners(record)
        for each in users:  # the list grows on the way, as an old-domain run needs a pretraining
            users += [entries[name] for name in each.needs.values() if name in entries]
        in_use = {each.name for each in users}
        own = [
            each
            for each in record.results
            if each.shared and (each.state == "running" or (each.times and self.can_use(each)))
        ]
        excess = max(0, len(own) - int(self.most_shared))
        for each in [each for each in own if each.name not in in_use][:excess]:
            self.folder(each).delete()
