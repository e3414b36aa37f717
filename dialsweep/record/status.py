"""The record as `status --json` gives it, and a grid's table."""

from dataclasses import dataclass
from itertools import chain
from statistics import fmean, stdev

from dialsweep.core.dialogue import Json
from dialsweep.record import offers
from dialsweep.record.model import OUT_OF_TIME, Record, Result, Run


@dataclass(frozen=True)
class Cell:
    """One config of a grid, over its seeds."""

    row: str | None
    params: Json
    trials: list[Run]

    def scores(self, metric: str) -> dict[str, list[float]]:
        """The complete trials' scores, for dev and for each test set."""
        scores: dict[str, list[float]] = {}
        for trial in self.trials:
            if trial.state == "complete":
                scores.setdefault("dev", []).append(trial.best_evaluation.scores[metric])
                for name, each in trial.tests.items():
                    scores.setdefault(name, []).append(each[metric])
        return scores


def mean_and_spread(scores: list[float]) -> tuple[float, float | None]:
    return fmean(scores), stdev(scores) if len(scores) > 1 else None


def grid_cells(record: Record) -> list[Cell]:
    cells: dict[str, Cell] = {}
    for trial in record.trials:
        key = repr((trial.row, trial.params))
        cells.setdefault(key, Cell(trial.row, trial.params, [])).trials.append(trial)
    return list(cells.values())


def _drawn_by(record: Record, trial: Run) -> str:
    if record.search == "grid":
        return "grid"
    is_listed = trial.is_listed or trial.params in record.inherited
    return "defaults" if trial.trial == 0 else "start_with" if is_listed else "optuna"


def _trial(record: Record, trial: Run, in_grid: bool) -> Json:
    fields = {
        "id": trial.trial,
        "state": trial.state,
        "params": trial.params,
        "drawn_by": _drawn_by(record, trial),
        "score": trial.score,
        "scores": trial.scores,
        "seconds": trial.seconds,
        "pretraining": record.pretraining_of(trial),
        "error": trial.error,
    }
    return fields | (
        {"row": trial.row, "seed": trial.seed, "tests": trial.tests} if in_grid else {}
    )


def _cell(cell: Cell, metric: str) -> Json:
    sets = {
        name: dict(zip(("mean", "std"), mean_and_spread(scores), strict=True)) | {"scores": scores}
        for name, scores in cell.scores(metric).items()
    }
    trials = [trial.trial for trial in cell.trials]
    return {"row": cell.row, "params": cell.params, "trials": trials, "sets": sets}


def _pretraining(result: Result) -> Json:
    fields = result.model_dump(include={"seconds", "times", "error"})
    return fields | {"under_way": result.state == "running"}


def _model(offer: offers.Offer) -> Json:
    return {
        key: getattr(offer, key)
        for key in ("name", "score", "dev", "test", "ms", "mb", "agreement", "coverage")
    }


def _not_done(job: Result) -> str:
    how = "was put off" if job.error == OUT_OF_TIME else "failed"
    return f"{job.title[:1].upper()}{job.title[1:]} {how}: {job.error}"


def findings(record: Record) -> list[str]:
    """What the stages have to say of their results, and which of their jobs failed."""
    said = [line for each in record.results if each.state == "complete" for line in each.findings]
    failed = (each for each in record.results if each.error and not each.shared)
    return list(dict.fromkeys([*said, *map(_not_done, failed)]))


def status(record: Record) -> Json:
    """Programs read these fields, so one may be added, but none removed or changed."""
    best, is_grid = record.best, record.search == "grid"
    exported = offers.exported(record)
    comparisons = [each.model_dump(mode="json") for each in offers.comparisons(record, exported)]
    linear = (each for each in comparisons if each["baseline"] == "linear")
    fields = {
        "state": record.state,
        "metric": record.metric,
        "best": best.trial if best else None,
        "trials": [_trial(record, trial, is_grid) for trial in record.trials],
        "confirmation": record.confirmation and record.confirmation.model_dump(mode="json"),
        "pretrainings": {key: _pretraining(each) for key, each in record.pretrainings.items()},
        "seconds": record.seconds,
        "choose_by": record.choose_by,
        "baselines": {
            each.name: {"dev": each.dev, "test": each.test} for each in offers.baselines(record)
        },
        "models": [_model(each) for each in offers.models(record)],
        "exported": exported and exported.name,
        "baseline_comparison": next(chain(linear, comparisons), None),
        "baseline_comparisons": comparisons,
        "estimate": record.estimate and record.estimate.model_dump(mode="json"),
        "findings": findings(record),
    }
    if is_grid:
        fields["rows"] = [_cell(cell, record.metric) for cell in grid_cells(record)]
    return fields
