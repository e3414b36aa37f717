"""What a sweep found, in sentences: the estimate, the two verdicts and their caveats."""

from collections.abc import Mapping
from statistics import fmean

from dialsweep.core.criterion import METRIC_NAMES
from dialsweep.core.dialogue import Json
from dialsweep.record import offers
from dialsweep.record.model import BaselineComparison, Comparison, Record, Result, best_first
from dialsweep.record.status import findings
from dialsweep.report.analysis import (
    dev_labels,
    tags_spans,
    test_scores,
    turn_label_score,
)
from dialsweep.report.words import (
    HELD_OUT,
    counted,
    model_title,
    never_held_out_line,
    percent,
    score_words,
    sentence,
    set_name,
)
from dialsweep.settings.distill import WINNER

_WITHOUT_SLOTS = ", without slots"
_FEW_LABELS = 200
_VERY_WIDE = 0.15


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
    luck = ", and allows for the luck of picking the best trial" * (len(record.ranked()) > 1)
    lines = [
        sentence(score_words(record, model.entry)),
        f"It rests on {basis} of {record.dev or 'the training set'}, {how}{luck}. "
        f"{other_metric_line(record, model.scores)}",
    ]
    if estimate.never_held_out:
        lines.append(never_held_out_line(estimate.never_held_out, estimate.unscored, turn))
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
        if (top := best_first(record.trials)[0]) is not best:
            return (
                f"The defaults are kept, with {score}. Trial {top.trial} has "
                f"{percent(top.score)}, but so small a lead may be luck."
            )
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
