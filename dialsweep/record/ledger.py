"""The one writer of the record."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from dialsweep.core.dialogue import Json
from dialsweep.record.model import (
    BaselineComparison,
    Confirmation,
    Estimate,
    Evaluation,
    Record,
    Result,
    Run,
)

AnyEntry = TypeVar("AnyEntry", Run, Result)


def _changed(entries: tuple[AnyEntry, ...], changes: Mapping[str, Json]) -> tuple[AnyEntry, ...]:
    return tuple(
        each.model_copy(update=changes[each.name]) if each.name in changes else each
        for each in entries
    )


class Ledger:
    """Holds the current record, and changes it only through the named transitions below.

    The scheduler calls these, and everyone else reads `record`, which cannot be changed. Each
    transition that a resumed sweep must know of is saved before it returns, so every saved record
    is a state that can resume.
    """

    def __init__(self, record: Record, save: Callable[[Record], None] = lambda _: None) -> None:
        self._record = record
        self._save = save
        self._clock = time.monotonic()

    @property
    def record(self) -> Record:
        return self._record

    def _change(self, entries: Mapping[str, Json] | None = None, **fields: Any) -> None:
        record = self._record.model_copy(update=fields)
        groups = ("trials", "reruns", "results") if entries else ()
        changed = {name: _changed(getattr(record, name), entries or {}) for name in groups}
        self._record = record.model_copy(update=changed)

    def _commit(self, entries: Mapping[str, Json] | None = None, **fields: Any) -> None:
        before, self._clock = self._clock, time.monotonic()
        seconds, revision = self._record.seconds + self._clock - before, self._record.revision + 1
        self._change(entries, **fields, seconds=seconds, revision=revision)
        self._save(self._record)

    def opened(self) -> None:
        """A sweep starts or resumes. What failed for an outside cause gets a new chance."""
        again = {"state": "running", "error": None, "can_retry": False}
        retried = {name: again for name, each in self._record.entries.items() if each.can_retry}
        self._commit(retried, state="running", search_closed=None)

    def added(self, entry: Run | Result) -> None:
        """A trial is drawn, or the sweep meets another job for the first time."""
        record = self._record
        if isinstance(entry, Result):
            self._change(results=(*record.results, entry))
        elif entry.phase == "search":
            self._change(
                trials=(*record.trials, entry),
                confirmation=None,
                baseline_comparisons=(),
                estimate=None,
            )
        else:
            self._change(reruns=(*record.reruns, entry))

    def search_closed(self, reason: str, *, for_good: bool) -> None:
        asked = len(self._record.trials) if for_good else self._record.asked
        self._change(search_closed=reason, asked=asked)

    def started(self, name: str, needs: Mapping[str, str], threads: int, tokenizer: str) -> None:
        self._commit({name: {"needs": needs, "threads": threads, "tokenizer": tokenizer}})

    def progressed(self, name: str, step: int, steps: int, seconds: float) -> None:
        self._change({name: {"step": step, "steps": steps, "seconds": seconds}})

    def evaluated(
        self, name: str, history: Sequence[Json], weights: str | None, labels: Json, *, stop: bool
    ) -> None:
        """A job that lost its checkpoint repeats evaluations. Its later ones stand meanwhile."""
        later = self._record.entries[name].evaluations[len(history) :]
        evaluations = (*(Evaluation(**each) for each in history), *later)
        reached = {key: history[-1][key] for key in ("step", "seconds")}
        model = {"evaluations": evaluations, "weights": weights, "labels": labels}
        self._commit({name: reached | model | {"state": "pruned" if stop else "running"}})

    def finished(
        self,
        name: str,
        output: Json,
        files: Sequence[str] = (),
        findings: Sequence[str] = (),
        *,
        found: bool = False,
    ) -> None:
        """The job's result is whole. It was `found` if this sweep did no work for it."""
        entry = self._record.entries[name]
        change: Json = {"state": "complete", "error": None, "can_retry": False}
        change |= {"output": output, "files": tuple(files)}
        if isinstance(entry, Result):
            change |= {"times": entry.times + (not found), "findings": tuple(findings)}
            change["seconds"] = output.get("seconds", entry.seconds)
        self._commit({name: change})

    def failed(self, name: str, error: str, *, can_retry: bool = False) -> None:
        self._commit({name: {"state": "failed", "error": error, "can_retry": can_retry}})

    def lost(self, name: str) -> None:
        """The files of a complete job are gone, so it is to be done again."""
        self._commit({name: {"state": "running", "step": 0, "weights": None, "files": ()}})

    def released(
        self, models: Collection[str], labels: Collection[str], results: Collection[str]
    ) -> None:
        """Nothing needs these runs' models or scores by label, or these results, any more."""
        changes: dict[str, Json] = {name: {"labels": {}} for name in labels}
        changes |= {name: changes.get(name, {}) | {"weights": None} for name in models}
        if changes or results:
            kept = tuple(each for each in self._record.results if each.name not in results)
            self._commit(changes, results=kept)

    def test_read(self, choice: str) -> None:
        if choice not in self._record.test_readings:
            self._commit(test_readings=(*self._record.test_readings, choice))

    def closed(
        self,
        confirmation: Confirmation | None,
        comparisons: Sequence[BaselineComparison] = (),
        estimate: Estimate | None = None,
    ) -> None:
        state = "finished" if self._record.ranked() else "failed"
        self._commit(
            state=state,
            confirmation=confirmation,
            baseline_comparisons=tuple(comparisons),
            estimate=estimate,
        )

    def interrupted(self) -> None:
        self._commit(state="interrupted")
