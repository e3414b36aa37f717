"""Figures that are worked out from the record: comparable scores, labels and compute."""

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


def label_scores(model: offers.Offer) -> tuple[str | None, Json]:
    """The model's scores for each label with the worst first, and their test set if they have one.

    They are otherwise from held-out turns.
    """
    output = model.measurement.output if model.measurement else {}
    labels = output.get("labels", model.entry.labels)
    # A label that the set lacks has an F1 of 0 that says little, so it comes last.
    order = sorted(labels, key=lambda k: (not labels[k]["support"], labels[k]["f1"], k))
    return output.get("errors_on"), {label: labels[label] for label in order}


def has_both_heads(model: offers.Offer) -> bool:
    """Whether its scores count intents and slots together, so that no baseline's is like them."""
    return {"intent_f1", "slot_f1"} <= {*model.scores, *model.test_scores}


def held_out_pair(model: offers.Offer, baseline: offers.Offer) -> tuple[float | None, float | None]:
    """The held-out scores of the two on the baseline's kind of label. One head has only an F1."""
    if not has_both_heads(model):
        return model.dev, baseline.dev
    head = "slot_f1" if baseline.name == "crf" else "intent_f1"
    return model.scores.get(head), baseline.scores.get("f1")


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
