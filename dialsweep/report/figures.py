"""The report's charts, as plotly's JSON. None needs WebGL, and none zooms or takes a swipe.

Every mark that stands for a trial holds the trial's number as its `customdata`. That is how the
page's script finds a chosen trial in every chart.
"""

import html
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any

from dialsweep.config.dimensions import ENCODER
from dialsweep.core.dialogue import Json
from dialsweep.record.model import Record, Run
from dialsweep.report import words
from dialsweep.report.importance import comparable
from dialsweep.report.ranges import Setting, in_order, position

_INK, _GREEN, _ORANGE, _BLUE, _GREY = "#222831", "#0b7a55", "#c2570c", "#4c78a8", "#a9b0ba"

Point = tuple[float, float]


def _text(text: str) -> str:
    """plotly reads some HTML in its labels."""
    return html.escape(text, quote=False)


def _title(text: str) -> Json:
    return {"title": {"text": _text(text), "standoff": 8, "font": {"size": 13}}}


def _figure(data: list[Json], x: Json, y: Json, height: int = 340, **layout: Any) -> Json:
    axis = {"automargin": True, "zeroline": False, "gridcolor": "#e8eaee", "fixedrange": True}
    shared = {
        "height": height,
        "margin": {"l": 10, "r": 20, "t": 10, "b": 10},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": _INK},
        "showlegend": False,
        "hovermode": "closest",
        "dragmode": False,
    }
    return {"data": data, "layout": shared | {"xaxis": axis | x, "yaxis": axis | y} | layout}


def _groups(record: Record, trials: list[Run]) -> Iterator[tuple[list[Run], str, bool]]:
    """The trials in groups, each with its colour and whether it stands out. Those come last."""
    best = record.best

    def layer(trial: Run) -> int:
        if trial is best:
            return 3
        return 2 if trial.trial == 0 and record.search != "grid" else trial.state == "complete"

    for at, colour in enumerate((_GREY, _BLUE, _ORANGE, _GREEN)):
        if group := [trial for trial in trials if layer(trial) == at]:
            yield group, colour, at > 1


def _traces(
    record: Record, trials: list[Run], points: Callable[[Run], list[Point]], *, lines: bool
) -> list[Json]:
    """One trace for each group of trials, since plotly is slow with a trace for each trial."""
    traces = []
    for group, colour, stands_out in _groups(record, trials):
        gap = [(None, None, None)] * lines
        marks = [m for t in group for m in (*((x, y, t.trial) for x, y in points(t)), *gap)]
        x, y, numbers = map(list, zip(*marks, strict=True))
        size = (6 if stands_out else 4) if lines else (11 if stands_out else 8)
        traces.append(
            {
                "type": "scatter",
                "mode": "lines+markers" if lines else "markers",
                "x": x,
                "y": y,
                "customdata": numbers,
                "line": {"color": colour, "width": 3 if stands_out else 1.2},
                "marker": {"color": colour, "size": size},
                "opacity": 1 if stands_out else 0.7,
                "hovertemplate": "trial %{customdata}: %{y:.1f}<extra></extra>",
            }
        )
    return traces


def _jitter(number: int) -> float:
    """A fixed offset from -0.5 to 0.5, which keeps equal marks from hiding each other."""
    return (0.5 + number * 0.618034) % 1 - 0.5


def curves(record: Record) -> Json | None:
    def points(trial: Run) -> list[Point]:
        return [(at, 100 * score) for at, score in enumerate(trial.scores, 1)]

    if record.choose_by == "target" or record.evaluations == 1:  # folds are no learning curve
        return None
    trials = [trial for trial in record.trials if trial.scores]
    rung = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"dash": "dot", "width": 1}}
    rungs = [rung | {"x0": at, "x1": at} for at in record.rungs]
    x = _title("evaluation") | {"dtick": max(1, record.evaluations // 10)}
    x["range"] = [0.8, record.evaluations + 0.2]
    lines = _traces(record, trials, points, lines=True)
    return _figure(lines, x, _title(record.criterion.name), shapes=rungs) if lines else None


def scores_by_trial(record: Record) -> Json | None:
    trials = [trial for trial in record.trials if trial.scores]
    dots = _traces(record, trials, lambda t: [(t.trial, 100 * (t.score or 0))], lines=False)
    x = _title("trial") | {"dtick": max(1, len(trials) // 10)}
    return _figure(dots, x, _title(record.criterion.name)) if len(trials) > 1 else None


def _tick(key: str, value: Any) -> str:
    return _text(words.short_encoder(value) if key == ENCODER else words.short_value(value))


def score_against(record: Record, setting: Setting) -> Json | None:
    """The scores at the evaluation that every trial reaches, against one setting."""
    every = comparable(record)
    scored = [(trial, score) for trial, score in every if setting.applies_to(trial)]
    if len(scored) < 2:
        return None
    dimension, scores = setting.dimension, {trial.trial: 100 * score for trial, score in scored}
    values, is_choice = in_order(dimension), dimension.kind == "choice"
    spread = 0.35 / (len(values) - 1) if is_choice else 0

    def points(trial: Run) -> list[Point]:
        return [(setting.position(trial) + spread * _jitter(trial.trial), scores[trial.trial])]

    data = _traces(record, [trial for trial, _ in scored], points, lines=False)
    if is_choice:
        groups: dict[float, list[float]] = {}
        for trial, _ in scored:
            groups.setdefault(setting.position(trial), []).append(scores[trial.trial])
        bar = {"symbol": "line-ew", "size": 22, "line": {"width": 2, "color": _INK}}
        means = {"x": list(groups), "y": list(map(fmean, groups.values()))}
        data.append(means | {"mode": "markers", "marker": bar, "hoverinfo": "skip"})
    else:
        low, high = values
        middle = (low * high) ** 0.5 if dimension.kind == "loguniform" else (low + high) / 2
        values = [low, round(middle) if dimension.kind == "int" else float(f"{middle:.2g}"), high]
    room = 0.5 / (len(values) - 1) if is_choice else 0.07
    x = {
        "tickvals": [position(dimension, value) for value in values],
        "ticktext": [_tick(setting.key, value) for value in values],
        "range": [-room, 1 + room],
    }
    # The same scale in every one of these charts shows which setting moves the score.
    low, high = (100 * pick(score for _, score in every) for pick in (min, max))
    pad = max(0.5, 0.08 * (high - low))
    y = _title(record.criterion.name) | {"range": [low - pad, high + pad]}
    return _figure(data, x, y, 190)
