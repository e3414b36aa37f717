"""Made-up records with models, a baseline and verdicts."""

from benchmarks.records import DIMENSIONS, LR, sweep
from dialsweep.record.ledger import Ledger
from dialsweep.record.model import BaselineComparison, Result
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


def with_models(record, baseline, *, student=None, crf=None, verdict="worse"):
    """Adds the baselines, perhaps a student, their scores on test, and the verdicts between them.

    With a `crf`, each model has slots too, on which it scores 30 points less than on intents.
    """
    ledger = Ledger(record)

    def add(name, role, output, **fields):
        ledger.added(Result(name=name, stage=name, title=name, role=role, **fields))
        ledger.finished(name, output)

    def measure(name, scores):
        confusions = [{"label": "affirm", "taken_for": "thank_you", "count": 7}]
        tests = {"test": scores | {"macro_f1": 0.11}}
        output = {"ms": 1.0, "mb": 9.0, "tests": tests, "confusions": confusions}
        add(f"score-{name}", "measurement", output, needs={"model": name})

    baselines = {"linear": baseline} | ({"crf": crf} if crf else {})
    for name, score in baselines.items():
        add(name, "baseline", {"scores": {"f1": score}}, settings={"name": name})
        measure(name, {"f1": score})
    models, comparisons = {"winner": 0.8}, []
    if student:
        add("small", "model", {}, settings={"name": "small", "trial": record.best.trial})
        history = [{"score": student, "scores": {"f1": student}, "losses": {}}]
        labels = label_scores(inform=0.99, bye=0.42) | label_scores(0, unseen=0.0)
        ledger.evaluated("small", [history[0] | {"step": 1, "seconds": 1}], "w", labels, stop=False)
        ledger.finished("small", {}, findings=["The student learnt from a blend."])
        models["small"] = student
    for name, score in models.items():
        heads = {"f1": score - 0.1, "intent_f1": score, "slot_f1": score - 0.3} if crf else {}
        measure(record.best.name if name == "winner" else name, {"f1": score} | heads)
        for rival, theirs in baselines.items():
            ours = score - 0.3 * (rival == "crf")
            comparisons.append(
                BaselineComparison(
                    verdict=verdict if ours < theirs else "better",
                    set="test",
                    model=name,
                    baseline=rival,
                    model_score=ours,
                    baseline_score=theirs,
                    interval=(ours - theirs - 0.02, ours - theirs + 0.02),
                    turn_labels_only=bool(crf) and rival == "linear",
                )
            )
    ledger.test_read("the winner")
    ledger.closed(None, comparisons)
    return ledger.record
