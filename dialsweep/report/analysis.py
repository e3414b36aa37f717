"""Figures that are worked out from the record: comparable scores, labels and compute."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from dialsweep.core.dialogue import Json
from dialsweep.record import offers
from dialsweep.record.model import Entry, Record, Run


def common_evaluation(record: Record) -> int:
    """The last evaluation that every trial reaches. Later ones would favour those left running."""
    return record.rungs[0] if record.rungs else record.evaluations


def comparable(record: Record) -> list[tuple[Run, float]]:
    """Each trial with its score up to the common evaluation. A grid's rows are left out."""
    at = common_evaluation(record)
    reached = (t for t in record.trials if t.state != "failed" and len(t.evaluations) >= at)
    return [(t, record.criterion.of_run(t.scores[:at])) for t in reached if not t.row]


def winners_runs(record: Record) -> list[Run]:
    """The complete runs of the winning config, on all of its seeds."""
    best = record.best
    same = (run for run in record.runs if best and (run.row, run.params) == (best.row, best.params))
    return [run for run in same if run.state == "complete"]


def dev_labels(record: Record) -> int:
    """How many labels the dev set holds, counting each time that one occurs."""
    return sum(each["support"] for each in record.best.labels.values()) if record.best else 0


def label_scores(runs: Sequence[Entry]) -> Json:
    """Each label's mean dev scores over the runs, and its lowest and highest F1. Worst first."""
    by_label = defaultdict(list)
    for run in runs:
        for label, scores in run.labels.items():
            by_label[label].append(scores)
    means = {
        label: {rate: fmean(run[rate] for run in each) for rate in ("precision", "recall", "f1")}
        | {"support": each[0]["support"], "f1s": sorted(run["f1"] for run in each)}
        for label, each in by_label.items()
    }
    # A label that the dev set lacks has an F1 of 0 that says little, so it comes last.
    order = sorted(means, key=lambda k: (not means[k]["support"], means[k]["f1"], k))
    return {label: means[label] for label in order}


def tags_spans(model: offers.Offer) -> bool:
    """Whether its scores count spans too, so that they cannot be set against a baseline's."""
    if model.measurement:
        return model.measurement.output.get("tags_spans", False)
    scores = model.entry.best_evaluation.scores if model.entry.evaluations else {}
    return any(key.endswith("_f1") and key != "macro_f1" for key in scores)


def test_scores(model: offers.Offer) -> dict[str, float]:
    """Its scores on the first test set, if there is one."""
    return next(iter(model.measurement.tests.values()), {}) if model.measurement else {}


def turn_label_score(record: Record, model: offers.Offer, metric: str = "") -> float | None:
    """Its score without slots: on the first test set, or on held-out turns if there is none."""
    if (result := record.baseline_comparison) and result.model == model.name and not metric:
        return result.model_score  # which allows for a refitted winner's luck
    sets = model.measurement.output.get("turn_labels", {}) if model.measurement else {}
    return next((scores.get(metric or record.metric) for scores in sets.values()), None)


def progress(record: Record) -> list[tuple[Run, float, float | None]]:
    """Each trial, with the seconds of compute spent up to its end and the best score by then."""
    unpaid = {each.name: each for each in record.results}

    def shared_seconds(entry: Entry) -> float:
        needs = filter(None, (unpaid.pop(name, None) for name in entry.needs.values()))
        return sum(each.times * each.seconds + shared_seconds(each) for each in needs)

    steps, spent, best = [], 0.0, None
    for trial in record.trials:
        spent += trial.seconds + shared_seconds(trial)
        if trial.state == "complete":
            best = max(trial.best_evaluation.score, best or 0)
        steps.append((trial, spent, best))
    return steps
