"""What the trials say about the settings, and what the sweep saved."""

from dataclasses import dataclass
from statistics import fmean

import optuna

from dialsweep.record.model import Record, Run
from dialsweep.record.study import quiet, study_of

_FEWEST_FOR_IMPORTANCE = 5


def common_evaluation(record: Record) -> int:
    """The last evaluation that every trial reaches. Later ones would favour those left running."""
    return record.rungs[0] if record.rungs else record.evaluations


def comparable(record: Record) -> list[tuple[Run, float]]:
    """The trials that reached the common evaluation, each with its best score up to there."""
    at = common_evaluation(record)
    reached = (t for t in record.trials if t.state != "failed" and len(t.evaluations) >= at)
    return [(trial, max(trial.scores[:at])) for trial in reached]


def importances(record: Record) -> dict[str, float]:
    """Optuna's PED-ANOVA. Empty where too few trials differ."""
    scored = [(trial, score) for trial, score in comparable(record) if not trial.row]
    if len(scored) < _FEWEST_FOR_IMPORTANCE or len({score for _, score in scored}) < 2:
        return {}
    at = common_evaluation(record)
    cut = [
        trial.model_copy(update={"state": "complete", "evaluations": trial.evaluations[:at]})
        for trial, _ in scored
    ]
    with quiet():
        study = study_of(record.model_copy(update={"trials": cut}))
        return optuna.importance.get_param_importances(study)


@dataclass(frozen=True)
class Effect:
    key: str
    on: list[float]
    off: list[float]

    @property
    def difference(self) -> float:
        return fmean(self.on) - fmean(self.off)


def effects(record: Record) -> list[Effect]:
    """For each loss or objective that was tried both ways."""
    scored = comparable(record)

    def scores(key: str, value: bool) -> list[float]:
        return [score for trial, score in scored if trial.params.get(key) is value]

    switches = (key for key in record.dimensions if key.endswith(".enabled"))
    both_ways = (Effect(key, scores(key, True), scores(key, False)) for key in switches)
    return [each for each in both_ways if each.on and each.off]


def progress(record: Record) -> list[tuple[Run, float, float | None]]:
    """Each trial, with the seconds of compute spent up to its end and the best score by then."""
    unpaid = {key: each.times * each.seconds for key, each in record.pretrainings.items()}
    steps, spent, best = [], 0.0, None
    for trial in record.trials:
        spent += trial.seconds + unpaid.pop(trial.pretraining or "", 0)
        if trial.state == "complete":
            best = max(best or 0.0, *trial.scores)
        steps.append((trial, spent, best))
    return steps


@dataclass(frozen=True)
class Savings:
    """In seconds of one worker."""

    spent: float
    stopping: float
    sharing: float


def savings(record: Record) -> Savings:
    stopped = (trial for trial in record.trials if trial.state == "pruned")
    paid = sum(each.times * each.seconds for each in record.pretrainings.values())
    used = (record.pretrainings.get(trial.pretraining or "") for trial in record.trials)
    return Savings(
        paid + sum(run.seconds for run in record.runs),
        sum(trial.whole_seconds - trial.seconds for trial in stopped),
        max(0.0, sum(each.seconds for each in used if each) - paid),
    )
