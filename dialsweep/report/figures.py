"""The report's charts, as plotly's JSON. None needs WebGL, and none zooms or takes a swipe.

Every mark that stands for a trial holds the trial's number as its `customdata`. That is how the
page's script finds a chosen trial in every chart.
"""

import html
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any

from dialsweep.core.dialogue import Json
from dialsweep.record import offers
from dialsweep.record.model import Dimension, Record, Run
from dialsweep.report import analysis, words
from dialsweep.report.importance import scored_trials
from dialsweep.report.ranges import ENCODER, Setting, in_order, position, settings

_INK, _GREEN, _ORANGE, _BLUE, _GREY = "#222831", "#0b7a55", "#c2570c", "#4c78a8", "#a9b0ba"
_UNUSED = -0.16  # where an axis of the parallel chart puts a key whose block is switched off
_MANY_TRIALS = 60  # past this, the marks get fainter so that their density shows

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


def _fates(record: Record, trials: list[Run]) -> Iterator[tuple[list[Run], str, bool]]:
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
    for group, colour, stands_out in _fates(record, trials):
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
                "opacity": 1 if stands_out else 0.45 if len(trials) > _MANY_TRIALS else 0.85,
                "hovertemplate": "trial %{customdata}: %{y:.1f}<extra></extra>",
            }
        )
    return traces


def _jitter(number: int) -> float:
    """A fixed offset from -0.5 to 0.5, which keeps equal marks from hiding each other."""
    return (0.5 + number * 0.618034) % 1 - 0.5


def _bars(points: list[Point], symbol: str, value: str) -> Json:
    return {
        "mode": "markers",
        "x": [x for x, _ in points],
        "y": [y for _, y in points],
        "marker": {"symbol": symbol, "size": 22, "line": {"width": 2, "color": _INK}},
        "hovertemplate": f"mean %{{{value}:.1f}}<extra></extra>",
    }


def seeds(record: Record) -> Json | None:
    result = record.confirmation
    if result is None or words.has_no_verdict(record):
        return None
    named = [(f"trial {result.winner.trial}", result.winner, _GREEN)] * (result.winner.trial != 0)
    arms = [each for each in (*named, ("defaults", result.default, _ORANGE)) if each[1].scores]
    dots = [
        {
            "mode": "markers",
            "x": [100 * score for score in arm.scores],
            "y": [row + 0.35 * _jitter(seed) for seed in range(len(arm.scores))],
            "customdata": [arm.trial] * len(arm.scores),
            "marker": {"color": colour, "size": 9, "opacity": 0.8},
            "hovertemplate": "%{x:.1f}<extra></extra>",
        }
        for row, (_, arm, colour) in enumerate(arms)
    ]
    means = [(100 * fmean(arm.scores), float(row)) for row, (_, arm, _) in enumerate(arms)]
    x = _title(f"{words.METRIC_NAMES[record.metric]} on {result.set}, a dot for each fresh seed")
    y = {"tickvals": list(range(len(arms))), "ticktext": [name for name, _, _ in arms]}
    y["range"] = [len(arms) - 0.5, -0.5]
    data = [*dots, _bars(means, "line-ns", "x")]
    return _figure(data, x, y, 60 + 34 * len(arms)) if arms else None


def latency(record: Record) -> Json | None:
    """The models against the baseline. Where they tag spans too, this counts turn labels alone."""
    models, baselines = offers.models(record), offers.baselines(record)
    turn_labels_only = bool(baselines) and any(map(analysis.tags_spans, models))
    timed = [each for each in (*baselines, *models) if each.ms]
    on_test = all(each.test is not None for each in timed)

    def score(model: offers.Offer) -> float | None:
        if turn_labels_only:
            return analysis.turn_label_score(record, model)
        return model.test if on_test else model.dev

    shown = [(each, 100 * value) for each in timed if (value := score(each)) is not None]
    if not shown:
        return None
    exported, marks, rules = offers.exported(record), [], []
    # The names go above and below in turn, so that two near models do not overprint.
    for rank, (model, value) in enumerate(sorted(shown, key=lambda each: -each[1])):
        is_baseline = model in baselines
        colour = _INK if is_baseline else _GREEN if model.name == offers.WINNER else _BLUE
        name = model.name + (" baseline" if is_baseline else " (to export)" * (model == exported))
        mark = {
            "mode": "markers+text",
            "x": [model.ms],
            "y": [value],
            "text": [_text(name)],
            "textposition": "bottom center" if is_baseline or rank % 2 else "top center",
            "cliponaxis": False,
            "marker": {
                "color": colour,
                "size": 12,
                "symbol": "diamond" if is_baseline else "circle",
            },
            "hovertemplate": "%{text}: %{y:.1f} in %{x:.1f} ms<extra></extra>",
        }
        if isinstance(model.entry, Run):
            mark["customdata"] = [model.entry.trial]
        marks.append(mark)
        if is_baseline:
            across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": value, "y1": value}
            rules.append(across | {"line": {"dash": "dash", "width": 1}, "layer": "below"})
    low, high = (pick(value for _, value in shown) for pick in (min, max))
    room, slowest = max(1.0, 0.25 * (high - low)), max(each.ms or 0 for each, _ in shown)
    title = f"test {words.METRIC_NAMES[record.metric]}" if on_test else record.criterion.name
    x = _title("ms to label one turn") | {"range": [-0.1 * slowest, 1.25 * slowest]}
    y = _title(title + ", turn labels alone" * turn_labels_only)
    return _figure(marks, x, y | {"range": [low - room, high + room]}, 250, shapes=rules)


def curves(record: Record) -> Json | None:
    def points(trial: Run) -> list[Point]:
        return [(at, 100 * score) for at, score in enumerate(trial.scores, 1)]

    trials = [trial for trial in record.trials if trial.scores]
    rung = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"dash": "dot", "width": 1}}
    rungs = [rung | {"x0": at, "x1": at} for at in record.rungs]
    x = _title("evaluation") | {"dtick": max(1, record.evaluations // 10)}
    x["range"] = [0.8, record.evaluations + 0.2]
    lines = _traces(record, trials, points, lines=True)
    return _figure(lines, x, _title(record.criterion.name), shapes=rungs) if lines else None


def best_by_compute(record: Record) -> Json | None:
    steps = [(t, spent / 60, best) for t, spent, best in analysis.progress(record) if t.scores]
    if len(steps) < 2:
        return None
    minutes = {trial.trial: spent for trial, spent, _ in steps}
    best = {
        "mode": "lines",
        "x": list(minutes.values()),
        "y": [None if score is None else 100 * score for _, _, score in steps],
        "line": {"shape": "hv", "color": _INK, "width": 1.5},
        "hoverinfo": "skip",
    }
    trials = [trial for trial, _, _ in steps]
    dots = _traces(
        record, trials, lambda t: [(minutes[t.trial], 100 * (t.score or 0))], lines=False
    )
    x = _title("minutes of compute, summed over workers") | {"rangemode": "tozero"}
    return _figure([best, *dots], x, _title(record.criterion.name))


def _tick(key: str, value: Any) -> str:
    return _text(words.short_encoder(value) if key == ENCODER else words.short_value(value))


def score_against(record: Record, setting: Setting) -> Json | None:
    """The scores at the evaluation that every trial reaches, against one setting."""
    scored = [(trial, score) for trial, score in scored_trials(record) if setting.applies_to(trial)]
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
        data.append(_bars([(at, fmean(each)) for at, each in groups.items()], "line-ew", "y"))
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
    low, high = (100 * pick(score for _, score in scored_trials(record)) for pick in (min, max))
    pad = max(0.5, 0.08 * (high - low))
    y = _title(record.criterion.name) | {"range": [low - pad, high + pad]}
    return _figure(data, x, y, 190)


def parallel(record: Record) -> Json | None:
    """Parallel coordinates. The axes run across, so that their names fit on a narrow screen."""
    trials = [trial for trial in record.trials if trial.scores and not trial.row]
    # Each switch stands just before the keys that it governs.
    keys = sorted({each.key for each in settings(record)}, key=lambda k: k.removesuffix("enabled"))
    if len(trials) < 2 or len(keys) < 2:
        return None
    low, high = (round(100 * pick(t.score or 0 for t in trials), 1) for pick in (min, max))
    score = Dimension(kind="uniform", values=[low, max(high, low + 0.1)])
    axes = {"": score} | {key: record.dimensions[key] for key in keys}

    def points(trial: Run) -> list[Point]:
        values = trial.params | {"": 100 * (trial.score or 0)}
        return [
            (position(axis, values[key]) if key in values else _UNUSED, row)
            for row, (key, axis) in enumerate(axes.items())
        ]

    label = {"showarrow": False, "bgcolor": "rgba(255,255,255,0.85)", "yshift": 12}
    label["font"] = {"size": 11}
    labels = [
        label
        | {"x": (at := position(axis, value)), "y": row, "text": _tick(key, value)}
        | {"xanchor": "left" if at == 0 else "right" if at == 1 else "center"}
        for row, (key, axis) in enumerate(axes.items())
        for value in axis.values
    ]
    names = [record.criterion.name, *map(words.short_key, keys)]
    y = {
        "tickvals": list(range(len(axes))),
        "ticktext": [_text(n).replace(".", ".<br>") if len(n) > 14 else _text(n) for n in names],
        "gridcolor": "#8a929e",
        "range": [len(axes) - 0.7, -0.6],
    }
    has_unused = any(key not in trial.params for trial in trials for key in keys)
    x = {"tickvals": [_UNUSED] * has_unused, "ticktext": ["not used"], "showgrid": False}
    x["range"] = [_UNUSED - 0.06 if has_unused else -0.03, 1.03]
    lines = _traces(record, trials, points, lines=True)
    for each in lines:
        each["hovertemplate"] = "trial %{customdata}<extra></extra>"
    return _figure(lines, x, y, 50 + 48 * len(axes), annotations=labels)


FIGURES = (seeds, latency, curves, best_by_compute, parallel)
