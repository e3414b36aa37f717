"""What a user sees while a sweep runs: a live table in a terminal, a line per event in a pipe."""

import textwrap
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rich.console import Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from dialsweep.messages.progress import console, is_live, say, warn
from dialsweep.record.model import Record, Result, Run
from dialsweep.report.words import (
    STATE_NAMES,
    duration,
    is_refitted,
    percent,
    run_settings,
    trial_counts,
)

_REDRAW_SECONDS = 0.5
_STYLES = {"complete": "green", "failed": "red", "running": "cyan"}
_COLUMNS = {"": 9, "state": 13, "score": 5, "time": 6}
"""Their widths do not depend on the cells, so they do not jump between frames."""
_GAP = 2

Active = Mapping[str, bool]
"""The jobs that have been handed out, by name, and whether each has a worker yet."""


def _row(record: Record, entry: Run | Result, active: Active) -> list[str]:
    """A job other than a trial has a long title, which goes in the place of the settings."""
    state = STATE_NAMES[entry.state]
    if entry.state == "running":
        state = (
            f"running {entry.step / (entry.steps or 1):4.0%}"
            if active.get(entry.name)
            else "waiting"
        )
    seconds = duration(entry.seconds) if entry.seconds else ""
    if isinstance(entry, Run) and entry.phase == "search":
        return [entry.title, state, percent(entry.score), seconds, run_settings(entry)]
    score = None if is_refitted(record, entry) else entry.score
    return ["other job", state, percent(score), seconds, entry.title]


def live_table(record: Record, active: Active, width: int, height: int) -> Table:
    """Settings are wrapped and never cut. If rows must go, the running and the best ones stay."""
    others: list[Run | Result] = [*record.reruns, *record.results]
    entries = [*record.trials, *(each for each in others if each.name in active)]
    room = max(1, width - sum(size + _GAP for size in _COLUMNS.values()))
    shown: dict[str, list[str]] = {}
    for entry in sorted(entries, key=lambda each: (each.state != "running", -(each.score or 0))):
        *cells, settings = _row(record, entry, active)
        lines = textwrap.wrap(settings, room, break_on_hyphens=False)
        height -= max(1, len(lines))
        if height < 0 and shown:
            break
        shown[entry.name] = [*cells, "\n".join(lines)]

    table = Table(box=None, pad_edge=False)
    for at, (name, size) in enumerate(_COLUMNS.items()):
        table.add_column(name, width=size, no_wrap=True, justify="right" if at > 1 else "left")
    table.add_column("settings", overflow="fold")
    for entry in (each for each in entries if each.name in shown):
        title, state, *rest = map(Text, shown[entry.name])
        state.stylize(_STYLES.get(entry.state, "dim"))
        table.add_row(title, state, *rest)
    return table


def time_left(seconds: float | None) -> str:
    """A forecast is not good to the second, and work that is under way never has none left."""
    if seconds is None:
        return "The time left is not known yet."
    if seconds < 50:
        return "Under a minute left."
    return f"About {'1 min' if seconds < 90 else duration(seconds)} left."


class Display:
    """Shows a sweep on standard error. The reporter calls it, and so does a cluster's client."""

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
        """Prints a line in a pipe only, since the live table shows the same."""
        if not self._live:
            say(line)

    def is_due(self) -> bool:
        return self._live is not None and time.monotonic() >= self._next_draw

    def draw(self, record: Record, active: Active, left: float | None) -> None:
        assert self._live
        self._next_draw = time.monotonic() + _REDRAW_SECONDS
        phases = {run.phase for run in record.reruns if run.name in active}
        footer = [f"{trial_counts(record)}, scored by {record.criterion.name}."]
        if phases:
            doing = "Choosing the winner" if "selection" in phases else "Measuring the winner"
            footer.append(f"{doing} on fresh seeds.")
        footer.append(time_left(left))
        table = live_table(record, active, console.width, console.height - 5)
        self._live.update(Group(table, Text(" ".join(footer), "bold")), refresh=True)
