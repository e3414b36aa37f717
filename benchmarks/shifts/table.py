"""The table of scores, in Markdown: a row for each model, and a column for each kind of label."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from benchmarks.shifts.cell import Cell
from benchmarks.shifts.predictions import f1

TURN_LABELS = {"gsim": "GSim", "sgd": "SGD", "nlupp": "NLU++", "multidogo": "MultiDoGO"}
SLOTS = {"snips": "SNIPS", "restaurants": "Restaurants", "hotels": "Hotels"}
_MEANS = {
    "Mean on turn labels": list(TURN_LABELS.values()),
    "Mean on slots": [f"{title} slots" for title in SLOTS.values()],
}
NOT_RUN = "–"


def _column(name: str, kind: str) -> str:
    if name in SLOTS:
        return f"{SLOTS[name]} {'slots' if kind == 'slots' else 'intents'}"
    return TURN_LABELS.get(name, name)


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _figure(scores: list[float] | None) -> str:
    """The mean over seeds, with their number where there are several."""
    if not scores:
        return NOT_RUN
    return f"{100 * fmean(scores):.1f}" + (f" ({len(scores)})" if len(scores) > 1 else "")


def table(cells: Iterable[tuple[str, Cell]], on: str) -> str:
    """Scores the cells that are done, each with its data's name. A mean needs all of its shifts."""
    scores: dict[str, dict[str, list[float]]] = defaultdict(dict)
    seconds, columns, late = defaultdict(list), {}, []
    for name, cell in cells:
        if not (result := cell.result):
            continue
        examples = cell.examples("scored")
        for model, answers in result["answers"].items():
            seconds[model].append(result["seconds"])
            for kind, given in answers.items():
                if any(getattr(each, kind) for each in examples):
                    columns[column := _column(name, kind)] = None
                    scores[model].setdefault(column, []).append(f1(examples, given, kind))
        if "status" in result and result["status"]["state"] != "finished":
            late.append(f"\nThe sweep in {cell.folder} ran out of time before it finished.")
    for row in scores.values():
        for title, parts in _MEANS.items():
            if all(map(row.get, parts)):
                columns[title], row[title] = None, [fmean(fmean(row[each]) for each in parts)]
    lines = [[f"F1 on {on}", *columns, "Most seconds"], ["---"] * (len(columns) + 2)]
    for model, row in scores.items():
        lines.append(
            [model, *(_figure(row.get(each)) for each in columns), f"{max(seconds[model]):.0f}"]
        )
    return "\n".join([*map(_line, lines), *late])
