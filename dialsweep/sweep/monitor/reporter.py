"""Puts what the scheduler does into words, for a display to show."""

import math
import time
from collections.abc import Callable

from dialsweep.record.model import Record, Run
from dialsweep.report.words import counted, duration, evaluation_line, run_settings, score_words
from dialsweep.stages.job import Job
from dialsweep.sweep.execution.contract import Event
from dialsweep.sweep.monitor.terminal import Display

FIRST_WAIT_NOTICE = 60.0
_FORECAST_SECONDS = 3.0
_ON_A_CLUSTER = (
    "A cloud takes some minutes to set one up. If none comes, the usual cause is a GPU quota of "
    "zero, or no spot capacity: see `ray status` and `ray monitor`."
)
_ON_ONE_MACHINE = (
    "This machine is slow to start one. Other programs may be using its cores or memory."
)


class Reporter:
    """Turns each change that the scheduler reports into a line or a table on the display."""

    def __init__(self, display: Display, *, on_cluster: bool = False) -> None:
        self._display = display
        self._why_no_worker = _ON_A_CLUSTER if on_cluster else _ON_ONE_MACHINE
        self._waiting_since: dict[str, float | None] = {}
        """For each job that has been handed out. It is None once the job has a worker."""
        self._wait_notice = FIRST_WAIT_NOTICE
        self._forecast: tuple[float, float | None] = -math.inf, None

    def started(self, record: Record, job: Job) -> None:
        self._waiting_since[job.name] = time.monotonic()
        entry = record.entries[job.name]
        about = f": {run_settings(entry) or 'the defaults'}" if isinstance(entry, Run) else ""
        self._display.event(f"{job.title} {'resumed' if entry.evaluations else 'started'}{about}")

    def found(self, job: Job) -> None:
        self._display.event(f"{job.title} is already stored")

    def heard(self, record: Record, job: Job, event: Event, known_evaluations: int) -> None:
        self._waiting_since[job.name], entry = None, record.entries[job.name]
        is_trial = isinstance(entry, Run) and entry.phase == "search"
        if event.notice:
            self._display.warn(event.notice.text)
        elif is_trial and entry.state == "running" and len(entry.evaluations) > known_evaluations:
            self._display.event(f"{job.title} {evaluation_line(record, entry)}")

    def released(self, name: str) -> None:
        del self._waiting_since[name]

    def ended(self, record: Record, job: Job) -> None:
        entry = record.entries[job.name]
        if entry.error:
            self._display.warn(f"{job.title} failed: {entry.error}")
            return
        facts = ", ".join(filter(None, [score_words(record, entry), duration(entry.seconds)]))
        how = "stopped early" if entry.state == "pruned" else "complete"
        self._display.event(f"{job.title} {how}: {facts}")

    def retrying(self, job: Job, cause: str) -> None:
        self._display.warn(f"{job.title} goes on from its checkpoint: {cause}.")

    def crowded(self, at_once: int) -> None:
        self._display.warn(f"Memory ran low. The jobs go on, {at_once} at a time.")

    def search_closed(self, record: Record) -> None:
        self._display.say(f"No more trials are drawn: {record.search_closed}.")

    def tick(self, record: Record, seconds_left: Callable[[], float | None]) -> None:
        now = time.monotonic()
        waits = [now - since for since in self._waiting_since.values() if since]
        if waits and max(waits) > self._wait_notice:
            self._wait_notice *= 3
            waiting = f"{counted(len(waits), 'job')} without a worker after {duration(max(waits))}"
            self._display.warn(f"{waiting}. {self._why_no_worker}")
        if self._display.is_due():
            if self._forecast[1] is None or now > self._forecast[0] + _FORECAST_SECONDS:
                self._forecast = now, seconds_left()
            active = {name: not since for name, since in self._waiting_since.items()}
            self._display.draw(record, active, self._forecast[1])
