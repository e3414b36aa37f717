"""What a sweep found, in sentences: the estimate, the verdicts and their caveats."""

from statistics import fmean

from dialsweep.core.criterion import METRIC_NAMES, other_metric
from dialsweep.core.dialogue import Json
from dialsweep.record import offers
from dialsweep.record.model import BaselineComparison, Comparison, Record, Result, best_first
from dialsweep.record.status import findings
from dialsweep.report.words import (
    HELD_OUT,
    baseline_title,
    counted,
    difference_line,
    model_title,
    never_held_out_line,
    percent,
    score_words,
    sentence,
    set_name,
)
from dialsweep.settings.distill import WINNER

_WHY_THE_STUDENT = (
    " So the model to export is a student, which has also learnt from the new domain's text."
)
_FEW_LABELS = 200
_VERY_WIDE = 0.15


def is_of_old_domain(record: Record) -> bool:
    """Whether the trials were scored on the training set's domain."""
    return record.held_out or record.choose_by == "unlabeled"


def is_rough(record: Record) -> bool:
    low, high = record.estimate.interval if record.estimate else (0, 0)
    return high - low > _VERY_WIDE


def has_no_verdict(record: Record) -> bool:
    """Whether no labelled set of the new domain can score the sweep's models."""
    lacks_estimate = record.refits and record.state == "finished" and not record.estimate
    is_blind = record.choose_by == "unlabeled" or lacks_estimate
    return is_blind and not record.test_readings and record.search != "grid"


def _no_estimate_lines(record: Record, model: offers.Offer) -> list[str]:
    _, turn, dialogue = record.nouns
    if is_of_old_domain(record):
        reason = f"No labelled {turn} of it was held out."
    elif model.scores:
        reason = f"Only one {dialogue} could be held out, and an estimate needs several."
    else:
        reason = f"Every held-out {turn} came from `suggest`, which picks the hardest."
    if model.test is None:
        return ["This sweep cannot tell how well the model does in the new domain.", reason]
    return [
        sentence(f"{METRIC_NAMES[record.metric]} {percent(model.test)} on the test set"),
        f"Only the test set tells how well it does in the new domain. {reason}",
    ]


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
    other = other_metric(record.metric)
    lines = [
        sentence(score_words(record, model.entry)),
        f"It rests on {basis} of {record.dev or 'the training set'}, {how}{luck}. "
        f"The {METRIC_NAMES[other]} there is {percent(model.scores[other])}.",
    ]
    if estimate.never_held_out:
        lines.append(never_held_out_line(estimate.never_held_out, estimate.unscored, turn))
    if is_rough(record):
        lines.append(
            f"The interval is very wide: so few {dialogue}s cannot tell a good model from a poor "
            "one, nor which trial is the best."
        )
    return lines


def coverage_lines(record: Record, model: offers.Offer) -> list[str]:
    """How much can be left to the model, and then what that means."""
    turn, lines = record.nouns.turn, []
    if not model.coverage:
        return []
    for each in model.coverage:
        if (cut := each["confidence"]) is not None:
            share = f"{each['share']:.0%} of the {turn}s"
            result = f"it answers {share}, if you cut at a confidence of {cut:g}"
        elif needed := each["turns_needed"]:
            result = (
                "nothing can be left to it yet: to show that a confidence is safe to cut at would "
                f"take at least {needed:,} labelled {turn}s"
            )
        else:
            result = "nothing can be left to it: even its surest answers are wrong too often"
        lines.append(f"At {each['precision']:.0%} precision {result}.")
    meaning = (
        f"It answers {'an' if turn == 'utterance' else 'a'} {turn} if it gives a label and each "
        "confidence there is at least the cut, and is right if no label is wrong or missing. A "
        f"cut comes from a 95% lower bound on the precision in {turn}s of "
        f"{record.dev or 'the training set'} that were held out."
    )
    return [*lines, meaning]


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
        if len(record.trials) == 1:
            return f"Only the defaults were tried, with {score}."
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


def _seeds_line(record: Record, result: Comparison) -> str:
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
    difference = difference_line(result.difference, result.interval)
    return f"{line}, {percent(fmean(default))} for the defaults. {difference}"


def _search_lines(record: Record) -> list[str]:
    result = None if has_no_verdict(record) else record.confirmation
    sets = (result, *result.other_sets) if result else ()
    return [search_line(record), *(_seeds_line(record, each) for each in sets)]


def losses(record: Record) -> list[BaselineComparison]:
    """The baselines that the model to export scores below, clearly or not."""
    return [each for each in offers.comparisons(record, offers.exported(record)) if each.is_below]


def _baseline_lines(record: Record, model: offers.Offer, result: BaselineComparison) -> list[str]:
    """The verdict on one model against one baseline, and then its figures."""
    is_close = result.verdict == "unclear" and result.is_below
    verbs = {"better": "beats", "worse": "loses to", "unclear": "is not clearly better than"}
    verb = "scores below" if is_close else verbs[result.verdict]
    who = "The model to export" if model == offers.exported(record) else "This model"
    other = METRIC_NAMES[other_metric(record.metric)]
    others = " and ".join(map(percent, result.other_scores or ()))
    return [
        f"{who}, {model_title(model.name)}, {verb} "
        f"{baseline_title(result.baseline, model)}{', though not clearly' * is_close}.",
        f"The {METRIC_NAMES[record.metric]} on {set_name(record, result.set)} is "
        f"{percent(result.model_score)} for the model and {percent(result.baseline_score)} for the "
        f"baseline, which had the same labels{f' ({other} {others})' * bool(others)}. "
        + difference_line(result.model_score - result.baseline_score, result.interval),
    ]


def _behind_lines(record: Record, model: offers.Offer) -> list[str]:
    """A sweep with no verdict can still be exported, so its reader is warned if it is behind."""
    is_over, is_old = record.state == "finished", is_of_old_domain(record)
    if (is_over and not has_no_verdict(record)) or (record.refits and not is_old):
        return []  # only the verdict or the estimate may speak for the model
    lines = []
    for baseline in offers.baselines(record):
        ours, theirs = model.held_out_against(baseline)
        if ours is not None and theirs is not None and ours < theirs:
            lines.append(
                sentence(
                    f"{'so far ' * (not is_over)}{baseline_title(baseline.name, model)} is ahead"
                    f"{' in the old domain' * is_old}: {percent(theirs)} against {percent(ours)}"
                )
            )
    return lines


def _bad_news(record: Record, model: offers.Offer) -> list[str]:
    below = (each for each in offers.comparisons(record, model) if each.is_below)
    lines = [line for each in below for line in _baseline_lines(record, model, each)]
    return lines or _behind_lines(record, model)


def _other_news(record: Record, model: offers.Offer, search: list[str]) -> list[str]:
    """A verdict against the defaults comes first only if the model beats every baseline."""
    results = [each for each in offers.comparisons(record, model) if not each.is_below]
    lines = [line for each in results for line in _baseline_lines(record, model, each)]
    has_own_verdict = record.confirmation or record.search == "grid"
    is_first = has_own_verdict and all(each.verdict == "better" for each in results)
    return [*search, *lines] if is_first else [*lines, *search]


def bad_news(record: Record) -> list[str]:
    """What opens every result: each baseline that is ahead of the model to export."""
    return _bad_news(record, model) if (model := offers.exported(record)) else []


def verdict_lines(record: Record) -> list[str]:
    """The whole result, starting with a short headline."""
    model, search = offers.exported(record), _search_lines(record)
    rest = _other_news(record, model, search) if model else search
    return [*bad_news(record), *estimate_lines(record), *rest]


def headline(record: Record) -> str:
    return verdict_lines(record)[0]


def card_findings(record: Record, model: offers.Offer) -> list[str]:
    """What the sweep found of one model. No score of another of its models is given.

    The search's verdict is about the winner's config, so a student's card leaves it out.
    """
    is_winner, search = model.name == WINNER, _search_lines(record)
    # Without a confirmation, the search's line would give a refitted model a second score.
    search *= is_winner and (len(search) > 1 or not record.refits)
    estimate = estimate_lines(record) * (is_winner or has_no_verdict(record))
    lines = [*_bad_news(record, model), *estimate, *_other_news(record, model, search)]
    if model.test is not None:
        scores = (f"{name} {percent(model.test_scores[key])}" for key, name in METRIC_NAMES.items())
        lines.append(f"On test this model has {' and '.join(scores)}.")

    def is_about_it(job: Result) -> bool:
        subject = job.name if job.role == "model" else job.needs.get("model")
        return subject in (None, model.entry.name)

    own: Json = {"results": tuple(filter(is_about_it, record.results))}
    about_it = record.model_copy(update=own if is_winner else own | {"confirmation": None})
    return [*lines, *coverage_lines(record, model), *findings(about_it), *caveats(about_it)]


def _choice_line(record: Record) -> str:
    is_over = record.state == "finished"
    is_grid = record.search == "grid" and not record.refits
    chosen = "each trial's best evaluation" if is_grid else "the winner"
    if record.choose_by == "unlabeled":
        model = offers.exported(record)
        return (
            f"No label of the new domain has a say in {chosen}. The {record.criterion.name} only "
            "ranks the runs, and does not say how well they do there."
        ) + _WHY_THE_STUDENT * bool(model and model.is_whole_student)
    if record.held_out:
        return HELD_OUT
    line = f"The labels of {record.dev} {'chose' if is_over else 'will choose'} {chosen}."
    return line + " After the search, they are all learnt." * record.refits


def caveats(record: Record) -> list[str]:
    """What a reader must know to trust the figures."""
    if record.best is None:
        return []
    lines = [_choice_line(record)]
    support = sum(each["support"] for each in record.best.labels.values())
    if not record.refits and 0 < support < _FEW_LABELS:
        lines.append(f"The dev set has only {counted(support, 'label')}, so its scores are rough.")
    if has_no_verdict(record):
        return lines
    if reads := len(record.test_readings):
        times = "once" if reads == 1 else f"{reads} times"
        lines.append(f"This sweep has read the test set {times}.")
    elif record.confirmation or (record.baseline_comparisons and not record.refits):
        which = "verdict against the defaults" if record.refits else "verdict"
        on = set_name(record, "dev")
        lines.append(f"There is no test set, so the {which} is from {on}, and flatters the winner.")
    if record.choose_by == "dev" and not record.refits and len(offers.models(record)) > 1:
        lines.append("A student's dev score is too high: dev chose the runs that it learnt from.")
    if result := record.confirmation:
        if result.shared_pretraining:
            lines.append("The seeds share one pretraining, so the interval leaves out its luck.")
        if failed := result.failed_runs:
            lines.append(f"There is no verdict, since {counted(failed, 'run')} for it failed.")
    return lines
