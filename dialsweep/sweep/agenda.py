"""Which run comes next: unfinished ones, then new trials, then confirmation."""

import time
from collections.abc import Iterator

from dialsweep.record import confirmation
from dialsweep.record.model import Record, Run
from dialsweep.record.study import propose
from dialsweep.sweep import forecast
from dialsweep.sweep.setup import Setup

_TIME_MARGIN = 1.2


class Agenda:
    def __init__(self, setup: Setup, record: Record, deadline: float | None) -> None:
        self.closed: str | None = None
        """Why no more trials are drawn, where that is before their number is reached."""
        self._setup = setup
        self._record = record
        self._deadline = deadline

    def is_overdue(self) -> bool:
        return self._deadline is not None and time.monotonic() > self._deadline and self.has_work()

    def _wants_trials(self) -> bool:
        return not self.closed and len(self._record.trials) < self._record.asked

    def unfinished(self) -> list[Run]:
        """Runs of confirmation may not be in the record yet."""
        trials = [trial for trial in self._record.trials if trial.state == "running"]
        if trials or self._wants_trials() or not self._record.finalists:
            return trials
        return confirmation.runs_to_do(self._record, self._setup.settings.confirm.seeds)

    def has_work(self) -> bool:
        return self._wants_trials() or bool(self.unfinished())

    def candidates(self, slots: int) -> Iterator[Run]:
        """Draws a new trial only when the caller could start none of those before it.

        As many trials may wait for a pretraining as may run.
        """
        yield from self.unfinished()
        while self._wants_trials() and len(self.unfinished()) < 2 * slots:
            if trial := self._draw(slots):
                yield trial
            else:
                yield from self.unfinished()

    def _has_time(self, slots: int) -> bool:
        record = self._record
        if self._deadline is None or not record.trials:
            return True
        trial = forecast.next_trial_seconds(record)
        search = max(trial, (forecast.unfinished_seconds(record) + trial) / slots)
        confirming = forecast.confirmation_seconds(
            record, self._setup.settings.confirm.seeds, slots
        )
        return time.monotonic() + _TIME_MARGIN * (search + confirming) < self._deadline

    def _draw(self, slots: int) -> Run | None:
        setup, record = self._setup, self._record
        space, number = setup.space, len(record.trials)
        if not self._has_time(slots):
            self.closed = (
                "the time left is kept for confirmation" if record.finalists else "time is up"
            )
            return None
        row, params, seed = (
            setup.grid[number] if setup.grid else (None, space.defaults, space.default.seed)
        )
        if number and not setup.grid:
            proposed = propose(record, seed, space.sample, space.is_valid)
            if proposed is None:
                self.closed = "every config of the space has been tried"
                record.asked = number
                return None
            params = proposed
        trial = Run(trial=number, params=params, row=row, seed=seed)
        trial.pretraining = setup.prepare(setup.config(trial)).pretraining
        record.trials.append(trial)
        record.confirmation = None
        return trial
