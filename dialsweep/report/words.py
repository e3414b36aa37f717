"""Sentences about a sweep, shared by the terminal, the report and the model card."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from dialsweep.core.criterion import METRIC_NAMES
from dialsweep.core.dialogue import Json
from dialsweep.record import offers
from dialsweep.record.model import BaselineComparison, Comparison, Entry, Record, Result, Run
from dialsweep.record.status import findings
from dialsweep.report.analysis import (
    dev_labels,
    tags_spans,
    test_scores,
    turn_label_score,
    winners_runs,
)
from dialsweep.settings.distill import WINNER

HELD_OUT = (
    "The dev set is a tenth of the training set, so its scores describe the old domain. "
    "To choose for the new one, give its labels as data.target, with `choose_by: target`."
)
NO_SCORE = "no held-out labels could score this model"
_WITHOUT_SLOTS = ", without slots"
_FEW_LABELS = 200
_VERY_WIDE = 0.15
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
    runs = winners_runs(record)
    if record.refits or record.search == "grid" or not record.best or len(runs) < 2:
        return ""
    return f"The winner is the best kept run of trial {record.best.trial}'s {len(runs)} seeds."


def model_title(name: str) -> str:
    return "the winner" if name == WINNER else f"the distilled student “{name}”"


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


def is_of_old_domain(record: Record) -> bool:
    """Whether the trials were scored on the training set's domain."""
    return record.held_out or record.choose_by == "unlabeled"


def is_rough(record: Record) -> bool:
    low, high = record.estimate.interval if record.estimate else (0, 0)
    return high - low > _VERY_WIDE


def _no_estimate_lines(record: Record, model: offers.Offer) -> list[str]:
    _, turn, dialogue = record.nouns
    if is_of_old_domain(record):
        reason = f"No labelled {turn} of it was held out."
    elif model.scores:
        reason = f"Only one {dialogue} could be held out, and an estimate needs several."
    else:
        reason = f"Every held-out {turn} came from `suggest`, which picks the hardest."
    if model.test is not None:
        line = f"{METRIC_NAMES[record.metric]} {percent(model.test)} on the test set."
        return [
            sentence(line),
            f"Only the test set tells how well it does in the new domain. {reason}",
        ]
    return ["This sweep cannot tell how well the model does in the new domain.", reason]


def estimate_lines(record: Record) -> list[str]:
    """How well a refitted winner does and what that rests on, or else why nobody can tell."""
    model, estimate = offers.exported(record), record.estimate
    if not (model and (record.refits or has_no_verdict(record))):
        return []
    if estimate is None:
        return _no_estimate_lines(record, model) * (record.state == "finished")
    _, turn, dialogue = record.nouns
    basis = counted(estimate.turns, turn)
    basis += f" in {counted(estimate.dialogues, dialogue)}" * (dialogue != turn)
    how = "held out in turn" if estimate.by == "cross-validation" else "held out for the search"
    lines = [
        sentence(score_words(record, model.entry)),
        f"It rests on {basis} of {record.dev or 'the training set'}, {how}, and allows for the "
        f"luck of picking the best trial. {other_metric_line(record, model.scores)}",
    ]
    if never := estimate.never_held_out:
        lines.append(
            f"It leaves out {counted(never, turn)} that had to stay in training, such as the only "
            f"examples of some {record.nouns.label}."
        )
    if is_rough(record):
        lines.append(
            f"The interval is very wide: so few {dialogue}s cannot tell a good model from a poor "
            "one, nor which trial is the best."
        )
    return lines


def other_metric(record: Record) -> str:
    """A micro-F1 can hide the rare labels, so the metric that does not choose is shown too."""
    return "macro_f1" if record.metric == "f1" else "f1"


def other_metric_line(record: Record, scores: Mapping[str, float]) -> str:
    name = other_metric(record)
    return f"The {METRIC_NAMES[name]} there is {percent(scores[name])}." if name in scores else ""


def has_no_verdict(record: Record) -> bool:
    """Whether no labelled set of the new domain can score the sweep's models."""
    lacks_estimate = record.refits and record.state == "finished" and not record.estimate
    is_blind = record.choose_by == "unlabeled" or lacks_estimate
    return is_blind and not record.test_readings and record.search != "grid"


def loses_to_baseline(record: Record) -> bool:
    result = record.baseline_comparison
    return result is not None and result.model_score < result.baseline_score


def behind_lines(record: Record, model: offers.Offer | None = None) -> list[str]:
    """A sweep with no verdict can still be exported, so its reader is warned if it is behind."""
    model, baseline = model or offers.exported(record), next(iter(offers.baselines(record)), None)
    is_over = record.state == "finished"
    if model is None or baseline is None or (is_over and not has_no_verdict(record)):
        return []
    if record.refits and not is_of_old_domain(record):  # only the estimate may speak for it
        return []
    ours = turn_label_score(record, model) if is_over and tags_spans(model) else model.dev
    if (
        ours is None
        or baseline.dev is None
        or ours >= baseline.dev
        or (tags_spans(model) and not is_over)
    ):
        return []
    where = " in the old domain" * is_of_old_domain(record)
    return [
        f"{'The' if is_over else 'So far the'} {baseline.name} baseline is ahead{where}: "
        f"{record.criterion.name} {percent(baseline.dev)} against {percent(ours)}"
        f"{_WITHOUT_SLOTS * tags_spans(model)}."
    ]


def search_line(record: Record) -> str:
    """What the search found, and how that compares with the defaults."""
    result, best = record.confirmation, record.best
    if best is None and record.state == "failed":
        return "There is no winner: every trial failed."
    if best is None:
        return "There is no winner yet: no trial has finished."
    if record.search == "grid":
        return f"A grid of {counted(len(record.trials), 'trial')}."
    score = score_words(record, best)
    if record.state != "finished" and result is None:
        return f"Trial {best.trial} leads so far, with {score}."
    if has_no_verdict(record):
        return f"Trial {best.trial} won, with {score}."
    if result is None:
        if best.trial == 0:
            return f"Trial 0, the defaults, won the search with {score}, on one seed."
        defaults = record.trials[0]
        against = f" against {percent(defaults.score)} for the defaults"
        against *= defaults.state == "complete"
        return (
            f"Trial {best.trial} won the search with {score}{against}. "
            "That is one seed, and not confirmed."
        )
    if best.trial == 0:
        why = "beat them on fresh seeds" if len(result.finalists) > 1 else "ran to its end"
        return f"The defaults won: no other trial {why}."
    if result.difference is None:
        return f"Trial {best.trial} won, but failed runs left nothing to compare it with."
    won = f"Trial {best.trial} won by its {record.criterion.name}"
    return {
        "better": f"Trial {best.trial} is better than the defaults.",
        "worse": f"{won}, but is worse than the defaults on {set_name(record, result.set)}.",
        "unclear": f"{won}, but is not clearly better than the defaults.",
    }[result.verdict]


def _difference(difference: float, interval: tuple[float, float] | None) -> str:
    bounds = " to ".join(f"{100 * end:+.1f}" for end in interval or ())
    return f"Difference {100 * difference:+.1f}{f', 95% interval {bounds}' if bounds else ''}."


def _comparison_line(record: Record, result: Comparison) -> str:
    winner, default, on = result.winner.scores, result.default.scores, set_name(record, result.set)
    if not winner:
        return f"No run of trial {result.winner.trial} was scored on {on}."
    who = f"trial {result.winner.trial}" if result.winner.trial else "the defaults"
    line = (
        f"Mean {METRIC_NAMES[record.metric]} on {on} over {counted(len(winner), 'fresh seed')}: "
        f"{percent(fmean(winner))} for {who}"
    )
    if result.winner.trial == 0 or result.difference is None:
        return f"{line}."
    difference = _difference(result.difference, result.interval)
    return f"{line}, {percent(fmean(default))} for the defaults. {difference}"


def comparisons(record: Record) -> list[str]:
    if (result := record.confirmation) is None or has_no_verdict(record):
        return []
    return [_comparison_line(record, each) for each in (result, *result.other_sets)]


def _scores_line(record: Record, name: str, on: str, ours: float, theirs: float) -> str:
    """The scores of the model of that name and of the baseline, by both metrics."""
    pair = [m for m in offers.models(record) if m.name == name] + offers.baselines(record)[:1]
    other = other_metric(record)
    others = [
        percent(score) for m in pair if (score := turn_label_score(record, m, other)) is not None
    ]
    both = f" ({METRIC_NAMES[other]} {' and '.join(others)})" if len(others) == 2 else ""
    return sentence(
        f"{METRIC_NAMES[record.metric]} on {set_name(record, on)}"
        f"{_WITHOUT_SLOTS * any(map(tags_spans, pair))}: {percent(ours)} for the model, "
        f"{percent(theirs)} for the baseline, which had the same labels{both}"
    )


def _baseline_lines(record: Record, result: BaselineComparison) -> list[str]:
    """The verdict on the very model that `export` gives, and then its figures."""
    how = {"better": "beats", "worse": "loses to", "unclear": "is not clearly better than"}
    is_below = result.verdict == "unclear" and result.model_score < result.baseline_score
    verb = "scores below" if is_below else how[result.verdict]
    scores = result.model_score, result.baseline_score
    return [
        f"The model to export, {model_title(result.model)}, {verb} the {result.baseline} baseline"
        f"{', though not clearly' * is_below}.",
        f"{_scores_line(record, result.model, result.set, *scores)} "
        + _difference(scores[0] - scores[1], result.interval),
    ]


def baseline_leads(record: Record) -> bool:
    """The baseline's verdict comes first unless it is good news and the search has its own."""
    if (result := record.baseline_comparison) is None:
        return False
    is_only_one = record.confirmation is None and record.search != "grid"
    return result.verdict != "better" or is_only_one


def comparison_lines(record: Record) -> list[str]:
    """The verdicts against the defaults and the baseline. Bad news comes first."""
    search, result = [search_line(record), *comparisons(record)], record.baseline_comparison
    if result is None:
        return [*behind_lines(record), *search]
    baseline = _baseline_lines(record, result)
    return [*baseline, *search] if baseline_leads(record) else [*search, " ".join(baseline)]


def verdict_lines(record: Record) -> list[str]:
    """The whole result, starting with a short headline."""
    return [*estimate_lines(record), *comparison_lines(record)]


def headline(record: Record) -> str:
    return verdict_lines(record)[0]


def _against_baseline(record: Record, model: offers.Offer) -> tuple[list[str], bool]:
    """Any model's own scores against the baseline's, and whether they are below them."""
    result, baseline = record.baseline_comparison, next(iter(offers.baselines(record)), None)
    if result and result.model == model.name:
        return _baseline_lines(record, result), loses_to_baseline(record)
    if baseline is None or has_no_verdict(record) or (record.refits and model.test is None):
        return [], False
    ours, theirs = (turn_label_score(record, each) for each in (model, baseline))
    scored_on = result.set if result else "dev" if model.test is None else "test"
    if (ours is None or theirs is None) and not (tags_spans(model) or record.refits):
        ours, theirs, scored_on = model.dev, baseline.dev, "dev"
    if ours is None or theirs is None or (scored_on, record.choose_by) == ("dev", "unlabeled"):
        return [], False
    how = "below" if ours < theirs else "above" if ours > theirs else "the same as"
    return [
        f"This model, {model_title(model.name)}, scores {how} the {baseline.name} baseline.",
        f"{_scores_line(record, model.name, scored_on, ours, theirs)} "
        "No interval was worked out for this difference.",
    ], ours < theirs


def card_findings(record: Record, model: offers.Offer) -> list[str]:
    """What the sweep found of one model. No score of another of its models is given.

    The search's verdict is about the winner's config, so a student's card leaves it out.
    """
    is_winner = model.name == WINNER
    # Without a confirmation, the search's line would give a refitted model a second score.
    tells_search = is_winner and not (record.refits and not comparisons(record))
    search = [search_line(record), *comparisons(record)] * tells_search
    baseline, is_below = _against_baseline(record, model)
    lines = [*baseline, *search] if is_below or not record.confirmation else [*search, *baseline]
    if has_no_verdict(record):
        lines = [*behind_lines(record, model), *lines]
    if model.test is not None and (tags_spans(model) or not baseline):
        line = f"This model's {METRIC_NAMES[record.metric]} on test is {percent(model.test)}."
        lines.append(f"{line} {other_metric_line(record, test_scores(model))}".strip())
    if is_winner or has_no_verdict(record):
        lines = estimate_lines(record) + lines

    def is_about_it(job: Result) -> bool:
        subject = job.name if job.role == "model" else job.needs.get("model")
        return subject in (None, model.entry.name)

    own: Json = {"results": tuple(filter(is_about_it, record.results))}
    if not is_winner:
        own["confirmation"] = None
    about_it = record.model_copy(update=own)
    return [*lines, *findings(about_it), *caveats(about_it)]


def _choice_line(record: Record) -> str:
    is_over = record.state == "finished"
    is_grid = record.search == "grid" and not record.refits
    chosen = "each trial's best evaluation" if is_grid else "the winner"
    if record.choose_by == "unlabeled":
        return (
            f"No label of the new domain has a say in {chosen}. The {record.criterion.name} only "
            "ranks the runs, and does not say how well they do there."
        )
    if record.held_out:
        return HELD_OUT
    line = f"The labels of {record.dev} {'chose' if is_over else 'will choose'} {chosen}."
    return line + " After the search, they are all learnt." * record.refits


def caveats(record: Record) -> list[str]:
    """What a reader must know to trust the figures."""
    if record.best is None:
        return []
    lines = [_choice_line(record)]
    if not record.refits and 0 < (support := dev_labels(record)) < _FEW_LABELS:
        lines.append(f"The dev set has only {counted(support, 'label')}, so its scores are rough.")
    if has_no_verdict(record):
        return lines
    if reads := len(record.test_readings):
        times = "once" if reads == 1 else f"{reads} times"
        lines.append(f"This sweep has read the test set {times}.")
    elif record.confirmation or (record.baseline_comparison and not record.refits):
        which = "verdict against the defaults" if record.refits else "verdict"
        on = set_name(record, "dev")
        lines.append(f"There is no test set, so the {which} is from {on}, and flatters the winner.")
    if record.choose_by == "dev" and not record.refits and len(offers.models(record)) > 1:
        lines.append("A distilled student's dev score is too high: dev chose its teachers.")
    if result := record.confirmation:
        if result.shared_pretraining:
            lines.append("The seeds share one pretraining, so the interval leaves out its luck.")
        if failed := result.failed_runs:
            lines.append(f"There is no verdict, since {counted(failed, 'run')} for it failed.")
    return lines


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
