"""The report's plots, as plotly's JSON. None needs WebGL."""

import html
from collections.abc import Callable
from statistics import fmean
from typing import Any

from dialsweep.dialogue import Json
from dialsweep.record.model import Dimension, Record, Run
from dialsweep.report import analysis
from dialsweep.report.analysis import position
from dialsweep.report.words import METRIC_NAMES, run_settings, short_key, short_value

_WINNER, _DEFAULTS, _COMPLETE, _STOPPED = "#0b7a55", "#c2570c", "#4c78a8", "#b3b9c2"
_OFF = -0.12  # where a parallel axis puts a key whose block is switched off


def _text(text: str) -> str:
    """plotly reads some HTML in its labels."""
    return html.escape(text, quote=False)


def _figure(data: list[Json], x: Json, y: Json, height: int = 380, **layout: Any) -> Json:
    axis = {"automargin": True, "zeroline": False, "gridcolor": "#e8eaee"}
    shared = {
        "height": height,
        "margin": {"l": 10, "r": 20, "t": 30, "b": 10},
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": "#222831"},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
    }
    return {"data": data, "layout": shared | {"xaxis": axis | x, "yaxis": axis | y} | layout}


def _title(text: str) -> Json:
    return {"title": {"text": _text(text), "standoff": 10}}


def _dev_axis(record: Record) -> Json:
    return _title(f"dev {METRIC_NAMES[record.metric]}")


def _about(trial: Run) -> str:
    return f"trial {trial.trial}<br>{_text(run_settings(trial))}"


def _lines(record: Record, trials: list[Run], points: Callable[[Run], Json]) -> list[Json]:
    """A line a trial, coloured by its fate. The winner's and the defaults' lie on top."""
    best, named = record.best, set()

    def look(trial: Run) -> tuple[int, str, str]:
        if trial is best:
            return 3, "best", _WINNER
        if trial.trial == 0 and record.search != "grid":
            return 2, "defaults", _DEFAULTS
        if trial.state == "complete":
            return 1, "complete", _COMPLETE
        return 0, "stopped early" if trial.state == "pruned" else "unfinished or failed", _STOPPED

    lines = []
    for trial in sorted(trials, key=look):
        layer, name, colour = look(trial)
        line = {"color": colour, "width": 3 if layer > 1 else 1.2}
        style = {"name": name, "legendgroup": name, "showlegend": name not in named, "line": line}
        hover = {"hoverinfo": "text", "hovertext": _about(trial)}
        lines.append({"type": "scatter", "mode": "lines+markers"} | style | hover | points(trial))
        named.add(name)
    return lines


def _dots(name: str, scores: list[float], colour: str, group: str | None = None) -> Json:
    return {
        "type": "box",
        "name": _text(name),
        "x": [100 * score for score in scores],
        "y": [_text(group or name)] * len(scores),
        "orientation": "h",
        "boxpoints": "all",
        "pointpos": 0,
        "jitter": 0.4,
        "hoveron": "points",
        "hoverinfo": "x",
        "fillcolor": "rgba(0,0,0,0)",
        "line": {"width": 0},
        "marker": {"color": colour, "size": 9, "opacity": 0.75},
    }


def _groups(groups: list[tuple[str, list[float], str]], title: str) -> Json:
    """A row of dots for each group, with a bar at its mean."""
    means = {
        "type": "scatter",
        "mode": "markers",
        "x": [100 * fmean(scores) for _, scores, _ in groups],
        "y": [_text(name) for name, _, _ in groups],
        "marker": {"symbol": "line-ns", "size": 20, "line": {"width": 2, "color": "#222831"}},
        "hovertemplate": "mean %{x:.1f}<extra></extra>",
    }
    rows = {"autorange": "reversed", "type": "category"}
    data = [*(_dots(*group) for group in groups), means]
    return _figure(data, _title(title), rows, 90 + 38 * len(groups), showlegend=False)


def seeds(record: Record) -> Json | None:
    result = record.confirmation
    if result is None:
        return None
    arms = [(f"trial {result.winner.trial}", result.winner.scores, _WINNER)] * (
        result.winner.trial != 0
    )
    arms.append(("defaults", result.default.scores, _DEFAULTS))
    title = f"{METRIC_NAMES[record.metric]} on {result.set}, a dot for each fresh seed"
    return _groups(scored, title) if (scored := [arm for arm in arms if arm[1]]) else None


def curves(record: Record) -> Json | None:
    def points(trial: Run) -> Json:
        count, is_stopped = len(trial.scores), trial.state == "pruned"
        marker = {
            "symbol": ["circle"] * (count - 1) + ["x" if is_stopped else "circle"],
            "size": [4] * (count - 1) + [10 if is_stopped else 4],
            "opacity": 1,
            "line": {"width": 0},
        }
        scores = [100 * score for score in trial.scores]
        return {"x": list(range(1, count + 1)), "y": scores, "marker": marker}

    rung = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"dash": "dot", "width": 1}}
    rungs = [rung | {"x0": at, "x1": at} for at in record.rungs]
    lines = _lines(record, [trial for trial in record.trials if trial.scores], points)
    x = _title("evaluation") | {"dtick": max(1, record.evaluations // 10)}
    return _figure(lines, x, _dev_axis(record), shapes=rungs) if lines else None


def best_by_compute(record: Record) -> Json | None:
    steps = [(t, spent / 60, best) for t, spent, best in analysis.progress(record) if t.scores]
    minutes = [spent for _, spent, _ in steps]
    best = {
        "name": "best so far",
        "mode": "lines",
        "x": minutes,
        "y": [None if score is None else 100 * score for _, _, score in steps],
        "line": {"shape": "hv", "color": _WINNER, "width": 3},
    }
    each = {
        "name": "each trial",
        "mode": "markers",
        "x": minutes,
        "y": [100 * max(trial.scores) for trial, _, _ in steps],
        "marker": {
            "color": [_COMPLETE if t.state == "complete" else _STOPPED for t, _, _ in steps]
        },
        "hoverinfo": "text",
        "hovertext": [_about(trial) for trial, _, _ in steps],
    }
    x = _title("minutes of compute, summed over workers") | {"rangemode": "tozero"}
    return _figure([best, each], x, _dev_axis(record)) if steps else None


def parallel(record: Record) -> Json | None:
    trials = [trial for trial in record.trials if trial.scores and not trial.row]
    if not trials or not record.dimensions:
        return None
    low, high = (round(100 * pick(max(t.scores) for t in trials), 1) for pick in (min, max))
    score = Dimension(kind="uniform", values=[low, max(high, low + 0.1)])
    # Each switch stands just before the keys that it governs.
    keys = sorted(record.dimensions, key=lambda key: key.removesuffix("enabled"))
    axes = [*(record.dimensions[key] for key in keys), score]

    def points(trial: Run) -> Json:
        values = [*map(trial.params.get, keys), 100 * max(trial.scores)]
        heights = [_OFF if v is None else position(a, v) for a, v in zip(axes, values, strict=True)]
        return {"x": list(range(len(axes))), "y": heights, "marker": {"size": 4}}

    tick = {"showarrow": False, "bgcolor": "rgba(255,255,255,0.85)", "font": {"size": 11}}
    ticks = [
        tick | {"x": x, "y": position(axis, value), "text": _text(short_value(value)), "yshift": 10}
        for x, axis in enumerate(axes)
        for value in axis.values
    ]
    names = [*map(short_key, keys), f"dev {METRIC_NAMES[record.metric]}"]
    broken = [name.replace(".", ".<br>").replace("_mask", "<br>mask") for name in names]
    x = {"tickvals": list(range(len(axes))), "ticktext": broken, "gridcolor": "#8a929e"}
    y = {"tickvals": [_OFF], "ticktext": ["not used"], "showgrid": False, "range": [-0.18, 1.1]}
    return _figure(_lines(record, trials, points), x, y, 420, annotations=ticks)


def importance(record: Record) -> Json | None:
    shares = analysis.importances(record)
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": list(shares.values()),
        "y": list(map(short_key, shares)),
        "marker": {"color": _COMPLETE},
        "hovertemplate": "%{x:.0%}<extra></extra>",
    }
    x = _title("variance explained") | {"tickformat": ".0%"}
    return _figure([bars], x, {"autorange": "reversed"}, 90 + 26 * len(shares)) if shares else None


def effects(record: Record) -> Json | None:
    groups = [
        (f"{short_key(each.key)} {state}", scores, colour)
        for each in analysis.effects(record)
        for state, scores, colour in (("on", each.on, _COMPLETE), ("off", each.off, _STOPPED))
    ]
    return _groups(groups, f"dev {METRIC_NAMES[record.metric]}") if groups else None


FIGURES = (seeds, curves, best_by_compute, parallel, importance, effects)
