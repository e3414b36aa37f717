"""What a user sees while a sweep runs: a live table in a terminal, a line per event in a pipe."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from dialsweep.progress import console, is_live, say, warn
from dialsweep.record.model import Record
from dialsweep.report.words import METRIC_NAMES, duration, percent, run_settings, trial_counts

_REDRAW_SECONDS = 0.5
_STYLES = {
    "complete": "green",
    "pruned": "dim",
    "failed": "red",
    "running": "cyan",
    "waiting": "dim",
}


@dataclass
class Activity:
    label: str
    share: float = 0.0
    has_worker: bool = False
    since: float = field(default_factory=time.monotonic)


def _table(record: Record, active: Mapping[str, Activity], height: int) -> Table:
    table = Table(box=None, pad_edge=False, expand=True)
    for name in ("", "state", "progress", f"dev {METRIC_NAMES[record.metric]}", "time"):
        table.add_column(
            name, no_wrap=True, justify="right" if name.startswith(("dev", "time")) else "left"
        )
    table.add_column("settings", no_wrap=True, overflow="ellipsis", ratio=1)
    runs = {run.name: run for run in record.runs if run.phase == "search" or run.name in active}
    others = [activity for name, activity in active.items() if name not in runs]
    # Where they do not all fit, the running and the best stay.
    by_interest = sorted(runs.values(), key=lambda run: (run.state != "running", -(run.score or 0)))
    shown = {run.name for run in by_interest[: max(1, height - len(others))]}
    for run in (run for run in runs.values() if run.name in shown):
        has_worker = run.name in active and active[run.name].has_worker
        state = "waiting" if run.state == "running" and not has_worker else run.state
        bar = ProgressBar(run.steps or 1, run.step, width=10)
        cells = percent(run.score), duration(run.seconds), Text(run_settings(run))
        table.add_row(run.title, Text(state, _STYLES[state]), bar, *cells)
    for activity in others:
        state = "running" if activity.has_worker else "waiting"
        table.add_row(
            activity.label, Text(state, _STYLES[state]), ProgressBar(1, activity.share, width=10)
        )
    return table


class Display:
    def __init__(self) -> None:
        self._live: Live | None = None
        self._next_draw = 0.0

    say = staticmethod(say)
    warn = staticmethod(warn)

    @contextmanager
    def showing(self) -> Iterator[None]:
        if not is_live():
            yield
            return
        with Live(
            Text("Starting workers..."), console=console, transient=True, auto_refresh=False
        ) as live:
            self._live = live
            live.refresh()
            try:
                yield
            finally:
                self._live = None

    def event(self, line: str) -> None:
        """Something that the live table shows anyway."""
        if not self._live:
            say(line)

    def is_due(self) -> bool:
        return self._live is not None and time.monotonic() >= self._next_draw

    def draw(self, record: Record, active: Mapping[str, Activity], left: float | None) -> None:
        assert self._live
        self._next_draw = time.monotonic() + _REDRAW_SECONDS
        stages = {run.phase for run in record.reruns if run.name in active}
        footer = trial_counts(record)
        if stages:
            doing = "Choosing the winner" if "selection" in stages else "Measuring the winner"
            footer += f". {doing} on fresh seeds"
        footer += "." if left is None else f". About {duration(left)} left."
        self._live.update(
            Group(_table(record, active, console.height - 5), Text(footer, "bold")), refresh=True
        )
