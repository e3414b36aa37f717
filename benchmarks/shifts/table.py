"""The table of scores, in Markdown: a row for each model, and a column for each data set."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from benchmarks.shifts.cell import Cell
from benchmarks.shifts.data import SHIFTS

TITLES = {
    "gsim": "GSim",
    "sgd": "SGD",
    "nlupp": "NLU++",
    "multidogo": "MultiDoGO",
    "banking77-30": "BANKING77, 30 a class",
    "banking77": "BANKING77",
    "linear": "Linear",
    "linear-with-dev": "Linear, also trained on dev",
    "setfit": "SetFit",
    "autointent": "AutoIntent",
    "plain": "One plain run",
    "dialsweep": "dialsweep",
    "no-labels": "dialsweep without dev labels",
}
NOT_RUN = "–"


def _title(method: str, model: str) -> str:
    return TITLES[method] if model == method else f"{TITLES[method]}: {model}"


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _figure(scores: list[float]) -> str:
    """The mean over seeds, with their number where there are several."""
    if not scores:
        return NOT_RUN
    return f"{100 * fmean(scores):.1f}" + (f" ({len(scores)})" if len(scores) > 1 else "")


def _span(seconds: list[float]) -> str:
    return "–".join(dict.fromkeys(f"{each:.0f}" for each in (min(seconds), max(seconds))))


def table(cells: Iterable[Cell], key: str) -> str:
    """Scores the cells that are done on the set `key`. Only all four shifts make a mean."""
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    seconds, late = defaultdict(list), []
    by_folder = {cell.folder: cell for cell in cells}  # the seeds share the linear model's cell
    for cell in by_folder.values():
        result = cell.result or {"models": []}
        if key == "dev" and result.get("learnt_dev"):
            continue
        for model in result["models"]:
            scores[_title(cell.method, model)][cell.data].append(cell.score(model, key))
            seconds[_title(cell.method, model)].append(result["seconds"])
        if result.get("ran_out_of_time"):
            late.append(f"\n{cell.data}/{cell.folder.name} ran out of time before it finished.")
    columns = list(dict.fromkeys(cell.data for cell in by_folder.values()))
    header = [f"F1 on {key}", *map(TITLES.get, columns), "Mean of the shifts", "Seconds"]
    lines = [_line(header), _line(["---"] * len(header))]
    for title, row in scores.items():
        shifts = [fmean(row[name]) for name in SHIFTS if row[name]]
        mean = _figure([fmean(shifts)] if len(shifts) == len(SHIFTS) else [])
        figures = [_figure(row[name]) for name in columns]
        lines.append(_line([title, *figures, mean, _span(seconds[title])]))
    return "\n".join(lines + late)
