"""Numbers, settings and trials in words, for the terminal, the report and the model card."""

from collections.abc import Sequence
from typing import Any

from dialsweep.core.criterion import METRIC_NAMES
from dialsweep.core.dialogue import Json
from dialsweep.record.model import Entry, Record, Result, Run
from dialsweep.record.offers import Offer
from dialsweep.settings.distill import WINNER

HELD_OUT = (
    "The dev set is a tenth of the training set, so its scores describe that set's domain. "
    "To score another, give labelled examples of it to `init --target`."
)
NO_SCORE = "no held-out labels could score this model"
_MOST_NAMES = 8
STATE_NAMES = {
    "complete": "complete",
    "pruned": "stopped early",
    "failed": "failed",
    "running": "unfinished",
}
"""What a trial's state is called wherever people read it. JSON and CSV keep the record's names."""


def percent(score: float | None) -> str:
    return "" if score is None else f"{100 * score:.1f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def short_key(key: str) -> str:
    """`train.losses.mtl.enabled` is `mtl`, and `pretrain.objectives.sbo` is `pretrain.sbo`."""
    parts = [part for part in key.split(".") if part not in ("losses", "objectives", "enabled")]
    return ".".join(parts[1:] if parts[0] in ("model", "train") else parts)


def short_value(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return f"{value:.1e}".replace("e-0", "e-") if 0 < value < 0.01 else f"{value:.3g}"
    return str(value)


def short_encoder(name: str) -> str:
    """A hub's name for an encoder, without its owner. A folder keeps its whole path."""
    return name.partition("/")[2] if name.count("/") == 1 and name[0] not in "./~" else name


def settings_line(params: Json, *, whole_names: bool = False) -> str:
    """A switch that is on shows by its name, and one that is off not at all."""
    if "model.encoder" in params and not whole_names:
        params = params | {"model.encoder": short_encoder(params["model.encoder"])}
    switches = [
        f"+{short_key(k)}" for k, value in params.items() if k.endswith(".enabled") and value
    ]
    values = [
        f"{short_key(k)}={short_value(v)}" for k, v in params.items() if not k.endswith(".enabled")
    ]
    return " ".join(switches + values)


def run_settings(run: Run, *, whole_names: bool = False) -> str:
    return " ".join(filter(None, [run.row, settings_line(run.params, whole_names=whole_names)]))


def winners_seed_line(record: Record) -> str:
    """Why the winner's score in the table of models is not the one on the leaderboard."""
    best = record.best
    if record.refits or not best or all(run.trial != best.trial for run in record.reruns):
        return ""
    return f"The winner is the best kept run of trial {best.trial}, over all of its seeds."


def model_title(name: str) -> str:
    return "the winner" if name == WINNER else f"the student named “{name}”"


def baseline_title(name: str, model: Offer) -> str:
    if name == "crf":
        return "the CRF baseline on slots"
    return f"the {name} baseline" + " on intents" * model.has_both_heads


def difference_line(difference: float, interval: Sequence[float] | None) -> str:
    bounds = " to ".join(f"{100 * end:+.1f}" for end in interval or ())
    return f"Difference {100 * difference:+.1f}{f', 95% interval {bounds}' if bounds else ''}."


def sentence(text: str) -> str:
    """The text with a capital at its start and a full stop at its end."""
    return text[:1].upper() + text[1:] + ("" if text.endswith(".") else ".")


def evaluation_name(record: Record) -> str:
    return "fold" if record.choose_by == "target" else "evaluation"


def evaluation_line(record: Record, entry: Entry) -> str:
    """A run's latest evaluation. A fold's score is that of all the folds so far."""
    is_partial = record.choose_by == "target" and len(entry.evaluations) < record.evaluations
    return (
        f"{evaluation_name(record)} {len(entry.evaluations)} of {record.evaluations}: "
        f"{record.criterion.name} {percent(entry.scores[-1])}{' so far' * is_partial}"
    )


def set_name(record: Record, name: str) -> str:
    """Without a test set, cross-validation scores the folds of the target set."""
    is_folds = record.choose_by == "target" and not record.test_readings
    return "the held-out folds" if is_folds else name


def is_refitted(record: Record, entry: Entry) -> bool:
    """Whether a job's model has learnt every label, so that its evaluation is not its score."""
    return record.refits and isinstance(entry, Result) and entry.role == "model"


def score_words(record: Record, entry: Entry) -> str:
    """A job's score under its right name. It is empty where the job's model has none."""
    if (agreement := entry.output.get("agreement")) is not None:
        return f"{percent(agreement)}% agreement with the winner"
    if not is_refitted(record, entry):
        return f"{record.criterion.name} {percent(entry.score)}" * bool(entry.evaluations)
    if not (estimate := record.estimate):
        return ""
    bounds = " to ".join(map(percent, estimate.interval))
    return (
        f"estimated {METRIC_NAMES[record.metric]} {percent(estimate.score)} (95% interval {bounds})"
    )


def state_name(state: str, *, is_live: bool) -> str:
    """A trial that has not ended is running only while its sweep is."""
    return state if is_live and state == "running" else STATE_NAMES[state]


def trial_counts(record: Record, *, is_live: bool = False) -> str:
    states = [trial.state for trial in record.trials]
    parts = [
        f"{states.count(each)} {state_name(each, is_live=is_live)}"
        for each in STATE_NAMES
        if each in states
    ]
    total = counted(record.asked, "trial")
    if len(states) != record.asked:
        total = f"{len(states)} of {total}"
    return f"{total}: {', '.join(parts)}" if parts else total


def overview(record: Record) -> str:
    counts = trial_counts(record, is_live=record.state == "running")
    return f"{record.name}: {record.state}, {duration(record.seconds)}. {counts}."


def never_held_out_line(count: int, unscored: Sequence[str], turn: str) -> str:
    line = f"{counted(count, turn)} must always be trained on, and cannot be held out."
    names = ", ".join(unscored[:_MOST_NAMES]) + " and others" * (len(unscored) > _MOST_NAMES)
    return line + f" So no score covers {names}: label more examples." * bool(unscored)
