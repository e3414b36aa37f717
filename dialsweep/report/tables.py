"""A sweep's tables, as rows of text and in the forms that they are written in."""

import csv
import io
import json
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from dialsweep.core.criterion import METRIC_NAMES, other_metric
from dialsweep.core.dialogue import Json
from dialsweep.readers import spreadsheet_safe
from dialsweep.record import offers
from dialsweep.record.model import Record, Run
from dialsweep.record.status import grid_cells, mean_and_spread
from dialsweep.report.words import duration, percent, run_settings, state_name

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
}
_LATEX |= {"<": "$<$", ">": "$>$", "|": "$|$", "α": r"$\alpha$", "→": r"$\rightarrow$"}
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
_NARROWEST_WRAP = 20


@dataclass(frozen=True)
class Table:
    """Cells that are ready to be shown, for the terminal, a spreadsheet, LaTeX or the page."""

    header: list[str]
    rows: list[list[str]]
    numeric: set[int]
    """The columns that hold numbers."""
    sort_keys: dict[int, list[float | None]] = field(default_factory=dict)
    """The exact values of some columns, for the page to sort by."""
    trials: list[list[int]] = field(default_factory=list)
    """The trials that each row stands for, for the page to mark in its charts."""

    def as_text(self, width: int | None = None) -> str:
        """With a `width`, a last column of text is wrapped to fit in it."""
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        indent = sum(widths[:-1]) + 2 * len(widths[:-1])

        def aligned(line: list[str]) -> str:
            if width and width - indent >= _NARROWEST_WRAP:
                parts = textwrap.wrap(line[-1], width - indent, break_on_hyphens=False)
                line = [*line[:-1], f"\n{' ' * indent}".join(parts)]
            cells = enumerate(zip(line, widths, strict=True))
            return "  ".join(c.rjust(w) if i in self.numeric else c.ljust(w) for i, (c, w) in cells)

        return "\n".join(aligned(line).rstrip() for line in lines)

    def as_csv(self) -> str:
        """A cell that a spreadsheet would run as a formula gets an apostrophe in front."""
        out = io.StringIO()
        csv.writer(out, lineterminator="\n").writerows(
            [cell if _NUMBER.fullmatch(cell) else spreadsheet_safe(cell) for cell in line]
            for line in (self.header, *self.rows)
        )
        return out.getvalue().rstrip("\n")

    def as_latex(self) -> str:
        def line(cells: list[str]) -> str:
            escaped = (
                re.sub(r"[&%$#_{}\\~^±<>|α→]", lambda m: _LATEX.get(m[0], f"\\{m[0]}"), c)
                for c in cells
            )
            # After \\, a bracket or a star would be read as its option.
            return re.sub(r"^(?=[\[*])", "{}", " & ".join(escaped)) + r" \\"

        columns = "".join("r" if i in self.numeric else "l" for i in range(len(self.header)))
        body = [line(self.header), r"\hline", *map(line, self.rows)]
        return "\n".join([rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}"])


def by_standing(record: Record) -> list[Run]:
    rest = [trial for trial in record.trials if trial.state != "complete"]
    order = ["running", "pruned", "failed"]
    return record.standings() + sorted(rest, key=lambda t: (order.index(t.state), -(t.score or 0)))


def leaderboard(record: Record, limit: int | None = None, *, for_csv: bool = False) -> Table:
    """Programs read the CSV, so it keeps the record's names for states and encoders."""
    finalists = record.confirmation.finalists if record.confirmation else []
    fresh = {arm.trial: fmean(arm.scores) for arm in finalists if len(arm.scores) > 1}
    trials = by_standing(record)[:limit]

    def scores(trial: Run) -> list[float | None]:
        return [trial.score, fresh.get(trial.trial)] if fresh else [trial.score]

    def row(trial: Run) -> list[str]:
        notes = [
            "(defaults)" if trial.trial == 0 else "",
            run_settings(trial, whole_names=for_csv),
            f"[{trial.error}]" if trial.error else "",
        ]
        state = (
            trial.state if for_csv else state_name(trial.state, is_live=record.state == "running")
        )
        work = f"{len(trial.evaluations)}/{record.evaluations}", duration(trial.seconds)
        about = " ".join(filter(None, notes))
        return [str(trial.trial), state, *map(percent, scores(trial)), *work, about]

    titles = [record.criterion.name, *(["fresh seeds"] if fresh else [])]
    evaluations = "folds" if record.choose_by == "target" else "evals"
    header = ["trial", "state", *titles, evaluations, "time", "settings"]
    exact = zip(*([*scores(t), len(t.evaluations), t.seconds] for t in trials), strict=True)
    return Table(
        header,
        list(map(row, trials)),
        {0, *range(2, len(header) - 1)},
        dict(enumerate(map(list, exact), 2)),
        [[trial.trial] for trial in trials],
    )


def grid_table(record: Record, *, for_csv: bool = False) -> Table:
    """Each config's mean and standard deviation: in one cell, or `for_csv` in two."""
    cells = [(cell, cell.scores(record.metric)) for cell in grid_cells(record)]
    sets = list(dict.fromkeys(name for _, scores in cells for name in scores))

    def figures(scores: list[float] | None) -> list[str]:
        mean, spread = mean_and_spread(scores) if scores else (None, None)
        both = [percent(mean), percent(spread)]
        return both if for_csv else [" ± ".join(filter(None, both))]

    rows = [
        [
            run_settings(cell.trials[0], whole_names=for_csv) or "defaults",
            str(len(scores.get("dev", ()))),
            *(figure for name in sets for figure in figures(scores.get(name))),
        ]
        for cell, scores in cells
    ]
    names = ["target" if (name, record.choose_by) == ("dev", "target") else name for name in sets]
    titles = [t for name in names for t in ([f"{name} mean", f"{name} std"] if for_csv else [name])]
    trials = [[trial.trial for trial in cell.trials] for cell, _ in cells]
    return Table(["row", "seeds", *titles], rows, set(range(1, len(titles) + 2)), trials=trials)


def main_table(record: Record, limit: int | None = None) -> Table:
    return grid_table(record) if record.search == "grid" else leaderboard(record, limit)


def csv_table(record: Record) -> Table:
    """The main table, with an exact column for each searched key and one for the mean seconds."""

    def exact(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value)

    table = (grid_table if record.search == "grid" else leaderboard)(record, for_csv=True)
    keys = list(dict.fromkeys([*record.dimensions, *(k for t in record.trials for k in t.params)]))
    rows = []
    for row, numbers in zip(table.rows, table.trials, strict=True):
        params = record.trials[numbers[0]].params
        values = [exact(params[key]) if key in params else "" for key in keys]
        rows.append([*row, *values, exact(fmean(record.trials[n].seconds for n in numbers))])
    return Table([*table.header, *keys, "seconds"], rows, table.numeric)


def models_table(record: Record) -> Table:
    """The models on offer and the baselines, each with its scores, its latency and its size.

    Where the models have intents and slots, a baseline has a score only in its own head's column.
    A column that nothing has been measured for is left out.
    """
    models, baselines = offers.models(record), offers.baselines(record)
    every, exported = [*models, *baselines], offers.exported(record)
    has_both = any(each.has_both_heads for each in models)
    metric, other = METRIC_NAMES[record.metric], other_metric(record.metric)
    held_out = f"estimated {metric}" if record.refits else record.criterion.name
    has_held_out, columns = bool(record.estimate) or not record.refits, {}

    def add(title: str, score: Callable[[offers.Offer], float | None]) -> None:
        columns[title] = ["" if has_both and m in baselines else percent(score(m)) for m in every]

    if has_held_out:
        add(held_out, lambda m: m.dev)
    if has_held_out and record.choose_by != "unlabeled":
        add(METRIC_NAMES[other], lambda m: m.scores.get(other))
    add("agreement", lambda m: m.agreement)
    add(f"test {metric}", lambda m: m.test)
    add(f"test {METRIC_NAMES[other]}", lambda m: m.test_scores.get(other))
    for baseline in baselines * has_both:
        results = [each for each in record.baseline_comparisons if each.baseline == baseline.name]
        pairs: dict[str, tuple[float | None, float | None]]
        pairs = {each.model: (each.model_score, each.baseline_score) for each in results} or {
            each.name: each.held_out_against(baseline) for each in models * has_held_out
        }
        ours = [percent(pairs.get(each.name, [None])[0]) for each in models]
        theirs = percent(next(iter(pairs.values()))[1]) if pairs else ""
        on = "test" if results and record.test_readings else "held-out"
        title = f"{on} {'slots' if baseline.name == 'crf' else 'intents'}"
        columns[title] = [*ours, *(theirs * (each is baseline) for each in baselines)]
    columns["ms"] = ["" if each.ms is None else f"{each.ms:.1f}" for each in every]
    columns["MB"] = ["" if each.mb is None else f"{each.mb:.1f}" for each in every]
    shown = {title: cells for title, cells in columns.items() if any(cells)}
    notes = ["(baseline)" if m in baselines else "(to export)" * (m == exported) for m in every]
    rows = zip([each.name for each in every], *shown.values(), notes, strict=True)
    return Table(["model", *shown, ""], list(map(list, rows)), set(range(1, 1 + len(shown))))


def label_table(labels: Json) -> Table:
    rates = ("precision", "recall", "f1")
    rows = [
        [name, *(percent(each[rate]) for rate in rates), str(each["support"])]
        for name, each in labels.items()
    ]
    return Table(["label", "precision", "recall", "F1", "support"], rows, {1, 2, 3, 4})
