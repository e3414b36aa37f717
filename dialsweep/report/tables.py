"""The leaderboard and a grid's table, as rows of text and in the forms that they are written in."""

import csv
import io
import re
from dataclasses import dataclass
from statistics import fmean

from dialsweep.dialogue import Json
from dialsweep.record import offers
from dialsweep.record.model import Record, Run
from dialsweep.record.status import grid_cells, mean_and_spread
from dialsweep.report.words import METRIC_NAMES, duration, percent, run_settings, settings_line

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
}
_LATEX |= {"<": "$<$", ">": "$>$", "|": "$|$", "α": r"$\alpha$", "→": r"$\rightarrow$"}


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    numeric: set[int]
    """The columns that hold numbers."""

    def as_text(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]

        def aligned(line: list[str]) -> str:
            cells = enumerate(zip(line, widths, strict=True))
            return "  ".join(c.rjust(w) if i in self.numeric else c.ljust(w) for i, (c, w) in cells)

        return "\n".join(aligned(line).rstrip() for line in lines)

    def as_csv(self) -> str:
        """A cell that a spreadsheet would run as a formula gets an apostrophe in front."""
        out = io.StringIO()
        csv.writer(out, lineterminator="\n").writerows(
            [f"'{cell}" if cell.startswith(tuple("=+-@\t\r")) else cell for cell in line]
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


def leaderboard(record: Record, limit: int | None = None) -> Table:
    finalists = record.confirmation.finalists if record.confirmation else []
    fresh = {arm.trial: fmean(arm.scores) for arm in finalists if len(arm.scores) > 1}

    def row(trial: Run) -> list[str]:
        scores = [trial.score, fresh.get(trial.trial)] if fresh else [trial.score]
        notes = [
            "(defaults)" if trial.trial == 0 else "",
            settings_line(trial.params),
            f"[{trial.error}]" if trial.error else "",
        ]
        work = f"{len(trial.evaluations)}/{record.evaluations}", duration(trial.seconds)
        about = " ".join(filter(None, notes))
        return [str(trial.trial), trial.state, *map(percent, scores), *work, about]

    scores = [f"dev {METRIC_NAMES[record.metric]}", *(["fresh seeds"] if fresh else [])]
    header = ["trial", "state", *scores, "evals", "time", "settings"]
    rows = [row(trial) for trial in by_standing(record)[:limit]]
    return Table(header, rows, {0, *range(2, len(header) - 1)})


def grid_table(record: Record, *, split: bool = False) -> Table:
    """Each config's mean and standard deviation: in one cell, or with `split` in two."""
    cells = [(cell, cell.scores(record.metric)) for cell in grid_cells(record)]
    sets = list(dict.fromkeys(name for _, scores in cells for name in scores))

    def figures(scores: list[float] | None) -> list[str]:
        mean, spread = mean_and_spread(scores) if scores else (None, None)
        both = [percent(mean), percent(spread)]
        return both if split else [" ± ".join(filter(None, both))]

    rows = [
        [
            run_settings(cell.trials[0]) or "defaults",
            str(len(scores.get("dev", ()))),
            *(figure for name in sets for figure in figures(scores.get(name))),
        ]
        for cell, scores in cells
    ]
    titles = [
        title for name in sets for title in ([f"{name} mean", f"{name} std"] if split else [name])
    ]
    return Table(["row", "seeds", *titles], rows, set(range(1, len(titles) + 2)))


def models_table(record: Record) -> Table:
    """The models on offer and the baselines, each with its score, its latency and its size."""
    exported, metric = offers.exported(record), METRIC_NAMES[record.metric]
    rows = [
        [
            each.name,
            percent(each.dev),
            percent(each.test),
            *("" if value is None else f"{value:.1f}" for value in (each.ms, each.mb)),
            "(exported)" if each == exported else "(baseline)" if each.score is None else "",
        ]
        for each in (*offers.models(record), *offers.baselines(record))
    ]
    return Table(["model", f"dev {metric}", f"test {metric}", "ms", "MB", ""], rows, {1, 2, 3, 4})


def label_table(labels: Json) -> Table:
    rates = ("precision", "recall", "f1")
    rows = [
        [name, *(percent(each[rate]) for rate in rates), str(each["support"])]
        for name, each in labels.items()
    ]
    return Table(["label", "precision", "recall", "F1", "support"], rows, {1, 2, 3, 4})


def main_table(record: Record, limit: int | None = None, *, split: bool = False) -> Table:
    return (
        grid_table(record, split=split) if record.search == "grid" else leaderboard(record, limit)
    )
