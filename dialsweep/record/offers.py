"""The models that a sweep has to offer, and the baselines that they are compared with."""

from dataclasses import dataclass

from dialsweep.core.criterion import Criterion
from dialsweep.record.model import Record, Result, Run
from dialsweep.settings.distill import WINNER


@dataclass(frozen=True)
class Offer:
    """A trained model: the winner's best run, a student or a baseline."""

    name: str
    entry: Run | Result
    score: float | None
    """By the sweep's criterion. A baseline has none."""
    dev: float
    measurement: Result | None
    """The job that timed the model, and read the test set if that was allowed."""
    test: float | None
    ms: float | None
    """The median time to label one turn, on one CPU thread."""
    mb: float | None


def _offer(record: Record, name: str, entry: Run | Result) -> Offer:
    measurements = _complete(record, "measurement")
    measurement = next((m for m in measurements if m.needs.get("model") == entry.name), None)
    output = measurement.output if measurement else {}
    tests = (each[record.metric] for each in output.get("tests", {}).values())
    scores = entry.best_evaluation.scores if entry.evaluations else entry.output["scores"]
    sizes = output.get("ms"), output.get("mb")
    return Offer(
        name, entry, entry.score, scores[record.metric], measurement, next(tests, None), *sizes
    )


def _complete(record: Record, role: str) -> list[Result]:
    return [each for each in record.results if each.role == role and each.state == "complete"]


def _named(record: Record, role: str) -> list[Offer]:
    newest = {each.settings["name"]: each for each in _complete(record, role)}
    return [_offer(record, name, each) for name, each in newest.items()]


def models(record: Record, winner: Run | None = None) -> list[Offer]:
    """The winner's model, and then the students."""
    if (winner := winner or record.best) is None:
        return []
    run = record.best_run(winner.trial) or winner
    return [_offer(record, WINNER, run), *_named(record, "model")]


def baselines(record: Record) -> list[Offer]:
    return _named(record, "baseline")


def exported(record: Record, winner: Run | None = None) -> Offer | None:
    """The model that `export` takes unless it is given a name. The test set has no say in it."""
    ranked = Criterion.ranked(models(record, winner), lambda each: each.score or 0.0)
    return next(iter(ranked), None)
