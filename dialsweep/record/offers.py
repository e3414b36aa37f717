"""The models that a sweep has to offer, and the baselines that they are compared with."""

from collections.abc import Mapping
from dataclasses import dataclass

from dialsweep.config import trees
from dialsweep.core.criterion import Criterion
from dialsweep.core.dialogue import Json
from dialsweep.record.model import BaselineComparison, Record, Result, Run
from dialsweep.settings.distill import WINNER


@dataclass(frozen=True)
class Offer:
    """A trained model: the winner, a student or a baseline."""

    name: str
    entry: Run | Result
    score: float | None
    """By the sweep's criterion. A baseline has none, and nor has a refitted sweep's student."""
    scores: Mapping[str, float]
    """Those on turns that it had not learnt. It is empty where there are no such turns."""
    dev: float | None
    """The sweep's metric among `scores`. For a refitted winner it is the record's estimate."""
    agreement: float | None
    """For a refitted sweep's student, its F1 against the winner's labels for raw turns."""
    measurement: Result | None
    """The job that timed the model, and read the test set if that was allowed."""
    test_scores: Mapping[str, float]
    """Those on the first test set."""
    test: float | None
    ms: float | None
    """The median time to label one turn, on one CPU thread."""
    mb: float | None
    coverage: list[Json] | None
    """The share of the held-out turns that it answers at each of some precisions."""

    @property
    def is_whole_student(self) -> bool:
        """Whether it is a student that keeps the winner's encoder, with all of its layers."""
        changes = self.entry.settings.get("changes") if isinstance(self.entry, Result) else None
        keys = [key for key, _ in trees.leaves(changes or {})]
        return changes is not None and not {"model.encoder", "model.layers"} & {*keys}

    @property
    def has_both_heads(self) -> bool:
        """Whether its scores count intents and slots together, unlike any baseline's."""
        return {"intent_f1", "slot_f1"} <= {*self.scores, *self.test_scores}

    def held_out_against(self, baseline: "Offer") -> tuple[float | None, float | None]:
        """Both held-out scores on the baseline's kind of label. One head has only an F1."""
        if not self.has_both_heads:
            return self.dev, baseline.dev
        head = "slot_f1" if baseline.name == "crf" else "intent_f1"
        return self.scores.get(head), baseline.scores.get("f1")

    def label_scores(self) -> tuple[str | None, Json]:
        """A test set's name, or None for held-out turns, and each label's scores, worst first."""
        output = self.measurement.output if self.measurement else {}
        labels = output.get("labels", self.entry.labels)
        # A label that the set lacks has an F1 of 0 that says little, so it comes last.
        order = sorted(labels, key=lambda k: (not labels[k]["support"], labels[k]["f1"], k))
        return output.get("errors_on"), {label: labels[label] for label in order}


def _offer(record: Record, name: str, entry: Run | Result) -> Offer:
    measurements = _complete(record, "measurement")
    measurement = next((m for m in measurements if m.needs.get("model") == entry.name), None)
    output, agreement = measurement.output if measurement else {}, entry.output.get("agreement")
    scores = entry.output.get("scores", entry.best_evaluation.scores if entry.evaluations else {})
    score, dev = entry.score if agreement is None else None, scores.get(record.metric)
    if name == WINNER and record.refits:
        dev = record.estimate.score if record.estimate else None
    test: Json = next(iter(output.get("tests", {}).values()), {})
    measured = test.get(record.metric), *map(output.get, ("ms", "mb", "coverage"))
    return Offer(name, entry, score, scores, dev, agreement, measurement, test, *measured)


def _complete(record: Record, role: str) -> list[Result]:
    return [each for each in record.results if each.role == role and each.state == "complete"]


def _named(record: Record, role: str) -> list[Offer]:
    newest = {each.settings["name"]: each for each in _complete(record, role)}
    return [_offer(record, name, each) for name, each in newest.items()]


def models(record: Record, winner: Run | None = None) -> list[Offer]:
    """The winner's model, and then the students. Where it is refitted, that must be complete."""
    if record.refits:
        named = sorted(_named(record, "model"), key=lambda each: each.name != WINNER)
        return named if named and named[0].name == WINNER else []
    if (winner := winner or record.best) is None:
        return []
    run = record.best_run(winner.trial) or winner
    return [_offer(record, WINNER, run), *_named(record, "model")]


def baselines(record: Record) -> list[Offer]:
    return _named(record, "baseline")


def exported(record: Record, winner: Run | None = None) -> Offer | None:
    """The model that `export` takes unless it is given a name. The test set has no say in it.

    The old domain cannot show what a student has learnt of the new one. So without labels from
    that, a student with the winner's encoder comes first.
    """
    ranked = Criterion.ranked(models(record, winner), lambda each: each.score or 0.0)
    if record.choose_by == "unlabeled" and not record.refits:
        ranked.sort(key=lambda each: not each.is_whole_student)
    return next(iter(ranked), None)


def comparisons(record: Record, model: Offer | None) -> list[BaselineComparison]:
    """A model's verdict against each baseline, with the worst news first."""
    own = (each for each in record.baseline_comparisons if model and each.model == model.name)
    return sorted(own, key=lambda each: (each.verdict != "worse", each.verdict == "better"))
