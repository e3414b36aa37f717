"""The estimate and the verdicts of a sweep, given once all of its jobs have ended.

The first verdict is about the winning config against the defaults, over fresh seeds. The others are
about each model on offer against each baseline, over draws of the scored dialogues.
"""

from collections.abc import Callable, Iterator
from itertools import product

from dialsweep.config.schema import Config
from dialsweep.core.criterion import other_metric
from dialsweep.core.scoring import Metric
from dialsweep.data.folds import Folds
from dialsweep.record import offers
from dialsweep.record.model import BaselineComparison, Confirmation, Estimate, Record, Result, Run
from dialsweep.search.confirmation import conclude
from dialsweep.search.estimate import estimate, luck
from dialsweep.search.interval import paired_interval, verdict_of
from dialsweep.stages.score import holds_out_new_domain
from dialsweep.stages.tallies import DEV, SPANS, load_tallies
from dialsweep.storage.location import Location
from dialsweep.training.predictions import Predictions

Folders = Callable[[Run | Result], Location]
_MOST_RIVALS = 12  # the trials behind these seldom win a bootstrap sample


def _estimate(
    record: Record, config: Config, folds: Folds, folder: Folders
) -> tuple[Estimate | None, float]:
    """The estimate, if turns of the new domain were held out, and the luck that it omits."""
    model = offers.exported(record)
    if not (record.refits and model and model.scores and holds_out_new_domain(config)):
        return None, 0.0
    own, _ = Predictions.load(folder(model.entry))
    row = record.best and record.best.row
    trials = [each for each in record.ranked() if each.row == row][:_MOST_RIVALS]
    rivals = [Predictions.load(folder(each))[0].without(folds.suggested).tally() for each in trials]
    favoured = next((at for at, each in enumerate(trials) if each is record.favoured), None)
    tally, gained = own.tally(), luck(rivals, config.metric, favoured)
    if tally.dialogues < 2:
        return None, 0.0
    score, bounds = estimate(tally, config.metric, gained)
    return Estimate(
        by="cross-validation" if config.choose_by == "target" else "dev",
        score=score,
        interval=bounds,
        macro_f1=score if config.metric == "macro_f1" else tally.score("macro_f1"),
        turns=len(own.rows),
        dialogues=tally.dialogues,
        never_held_out=folds.never_held_out,
        unscored=folds.unscored,
    ), gained


def _against_baselines(
    record: Record, metric: Metric, folder: Folders, luck: float
) -> Iterator[BaselineComparison]:
    """Each verdict is from the first set that has the baseline's kind of label."""
    for model, baseline in product(offers.models(record), offers.baselines(record)):
        if not (model.measurement and baseline.measurement):
            continue
        own, others = (load_tallies(folder(m)) for m in (model.measurement, baseline.measurement))
        if (name := next(iter(others), "")) not in own:
            continue
        is_of_spans, spans = baseline.name == "crf", own.get(f"{SPANS}{name}")
        ours, theirs = spans if spans and is_of_spans else own[name], others[name]
        low, high = paired_interval(ours, theirs, metric)
        yield BaselineComparison(
            verdict=verdict_of(bounds := (low - luck, high - luck)),
            set="target" if name == DEV and record.choose_by == "target" else name,
            model=model.name,
            baseline=baseline.name,
            model_score=max(0.0, ours.score(metric) - luck),
            baseline_score=theirs.score(metric),
            interval=bounds,
            turn_labels_only=bool(spans and len(spans.rows) and not is_of_spans),
            other_scores=(ours.score(other_metric(metric)), theirs.score(other_metric(metric))),
        )


def verdicts(
    record: Record, config: Config, folds: Folds, folder: Folders
) -> tuple[Confirmation | None, list[BaselineComparison], Estimate | None]:
    """Without a test set the verdicts use held-out turns. Those of the old domain give none."""
    confirmation = None
    if record.finalists and record.ranked():
        seeds, sets = config.sweep.confirm.seeds, list(config.data.test) or [DEV]
        confirmation = conclude(
            record, seeds, config.metric, sets, lambda r: load_tallies(folder(r))
        )
    confirmed = record.model_copy(update={"confirmation": confirmation})
    estimated, gained = _estimate(confirmed, config, folds, folder)
    if not config.data.test and (
        record.choose_by == "unlabeled" or (record.refits and not estimated)
    ):
        withheld = {"verdict": "unclear", "difference": None, "interval": None}
        return confirmation and confirmation.model_copy(update=withheld), [], None
    gained = 0.0 if config.data.test else gained
    comparisons = _against_baselines(confirmed, config.metric, folder, gained)
    return confirmation, list(comparisons), estimated
