"""What a user sees while a sweep runs: a live table in a terminal, a line per event in a pipe."""

import textwrap
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from rich.cells import cell_len
from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from dialsweep.messages.progress import console, is_live, say, warn
from dialsweep.record.model import Entry, Record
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
_BAR_WIDTH = 10
_WIDTH_FOR_BARS = 110
_GAP = 2
_LONGEST_HEADING = 8  # on a narrow screen, where the settings need the room
_NARROWEST_SETTINGS = 16


@dataclass
class Activity:
    """A job that has been handed out, and how far it has come."""

    label: str
    share: float = 0.0
    has_worker: bool = False
    since: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class _Row:
    title: str
    state: str
    share: float
    score: float | None = None
    seconds: float = 0.0
    settings: str = ""

    @property
    def cells(self) -> list[str]:
        state = f"running {self.share:4.0%}" if self.state == "running" else self.state
        return [self.title, state, percent(self.score), duration(self.seconds) * bool(self.seconds)]


def _rows(record: Record, active: Mapping[str, Activity]) -> list[_Row]:
    """Every trial, and then the other jobs, whose long titles go in the last column."""

    def state(name: str) -> str:
        return "running" if name in active and active[name].has_worker else "waiting"

    rows, entries = [], record.entries
    for run in record.trials:
        shown = state(run.name) if run.state == "running" else STATE_NAMES[run.state]
        share = run.step / (run.steps or 1)
        rows.append(_Row(run.title, shown, share, run.score, run.seconds, run_settings(run)))
    trials = {run.name for run in record.trials}
    for name, activity in active.items():
        if name not in trials:
            entry = entries.get(name) or Entry()
            so_far = None if is_refitted(record, entry) else entry.score, entry.seconds
            rows.append(_Row("other job", state(name), activity.share, *so_far, activity.label))
    return rows


def live_table(record: Record, active: Mapping[str, Activity], width: int, height: int) -> Table:
    """Settings are wrapped and never cut. If rows must go, the running and the best ones stay."""
    rows, has_bars = _rows(record, active), width >= _WIDTH_FOR_BARS
    name = record.criterion.name
    header = ["", "state", name if has_bars or len(name) <= _LONGEST_HEADING else "score", "time"]
    # The widths do not depend on the present cells, so the columns do not jump between frames.
    widest = ["trial 100", STATE_NAMES["pruned"], "100.0", "89 min"]
    columns = zip(header, widest, *(row.cells for row in rows), strict=True)
    widths = [max(map(cell_len, column)) for column in columns]
    taken = sum(widths) + _GAP * len(widths) + has_bars * (_BAR_WIDTH + _GAP)
    room = width - taken
    has_settings = room >= _NARROWEST_SETTINGS

    shown: dict[int, list[str]] = {}
    by_interest = sorted(
        enumerate(rows),
        key=lambda each: (each[1].state not in ("running", "waiting"), -(each[1].score or 0)),
    )
    for at, row in by_interest:
        lines = textwrap.wrap(row.settings, room, break_on_hyphens=False) if has_settings else []
        height -= max(1, len(lines))
        if height < 0 and shown:
            break
        shown[at] = lines

    table = Table(box=None, pad_edge=False)
    for at, (name, size) in enumerate(zip(header, widths, strict=True)):
        table.add_column(name, width=size, no_wrap=True, justify="right" if at > 1 else "left")
    for name in ["progress"] * has_bars + ["settings"] * has_settings:
        table.add_column(name, overflow="fold")
    for at, lines in sorted(shown.items()):
        title, state, *numbers = map(Text, rows[at].cells)
        state.stylize(_STYLES.get(rows[at].state, "dim"))
        bar = [ProgressBar(1, rows[at].share, width=_BAR_WIDTH)] * has_bars
        table.add_row(title, state, *numbers, *bar, *[Text("\n".join(lines))] * has_settings)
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

    def draw(self, record: Record, active: Mapping[str, Activity], left: float | None) -> None:
        assert self._live
        self._next_draw = time.monotonic() + _REDRAW_SECONDS
        phases = {run.phase for run in record.reruns if run.name in active}
        footer = [f"{trial_counts(record)}."]
        if phases:
            doing = "Choosing the winner" if "selection" in phases else "Measuring the winner"
            footer.append(f"{doing} on fresh seeds.")
        footer.append(time_left(left))
        table = live_table(record, active, console.width, console.height - 5)
        self._live.update(Group(table, Text(" ".join(footer), "bold")), refresh=True)
