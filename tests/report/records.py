"""Made-up records with models, a baseline and verdicts."""

from benchmarks.records import DIMENSIONS, LR, sweep, train
from dialsweep.record.ledger import Ledger
from dialsweep.record.model import BaselineComparison, Result, Run
from dialsweep.report.ranges import position


def label_scores(support=5000, **f1s):
    return {
        name: {"f1": f1, "precision": f1, "recall": f1, "support": support}
        for name, f1 in (f1s or {"inform": 0.8}).items()
    }


def flat(params):
    return 0.8


def rising(params):
    return 0.7 + 0.15 * position(DIMENSIONS[LR], params[LR])


def searched(truth=flat, trials=16, **options):
    return sweep(truth, trials, **{"labels": label_scores()} | options)


def with_seeds(record, *labels):
    """Adds a run of the best trial on a fresh seed for each of the label scores."""
    ledger, best = Ledger(record), record.best
    for seed, each in enumerate(labels, 1):
        run = Run(trial=best.trial, phase="selection", params=best.params, seed=seed)
        train(ledger, run, best.scores, each)
    return ledger.record


def with_models(record, baseline, *, student=None, spans=False, verdict="better"):
    """Adds a baseline, perhaps a student, their scores on test, and the verdict between them."""
    ledger = Ledger(record)

    def add(name, role, output, **fields):
        ledger.added(Result(name=name, stage=name, title=name, role=role, **fields))
        ledger.finished(name, output)

    add("linear", "baseline", {"scores": {"f1": baseline}}, settings={"name": "linear"})
    scores = {"linear": baseline, record.best.name: 0.8}
    if student:
        add("small", "model", {}, settings={"name": "small"})
        history = [{"score": student, "scores": {"f1": student}, "losses": {}}]
        ledger.evaluated("small", [history[0] | {"step": 1, "seconds": 1}], "w", {}, stop=False)
        ledger.finished("small", {}, findings=["The student learnt from a blend."])
        scores["small"] = student
    for ms, (name, score) in enumerate(scores.items(), 1):
        has_spans = spans and name != "linear"
        output = {
            "ms": ms,
            "mb": 9.0,
            "tags_spans": has_spans,
            "tests": {"test": {"f1": score - 0.3 * has_spans}},
            "turn_labels": {"test": {"f1": score}},
            "confusions": [{"label": "affirm", "taken_for": "thank_you", "count": 7}],
        }
        add(f"score-{name}", "measurement", output, needs={"model": name})
    ledger.test_read("the winner")
    score = student or 0.8
    comparison = BaselineComparison(
        verdict=verdict,
        set="test",
        model="small" if student else "winner",
        baseline="linear",
        model_score=score,
        baseline_score=baseline,
        interval=(score - baseline - 0.02, score - baseline + 0.02),
        turn_labels_only=spans,
    )
    ledger.closed(None, comparison)
    return ledger.record
