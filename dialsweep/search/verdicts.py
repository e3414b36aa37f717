"""The estimate and the two verdicts of a sweep, given once all of its jobs have ended.

The first verdict is about the winning config against the defaults, over fresh seeds. The second is
about the very model that `export` gives against the baseline, over draws of the scored dialogues.
"""

from collections.abc import Callable

from dialsweep.config.schema import Config
from dialsweep.core.scoring import Metric
from dialsweep.data.folds import Folds
from dialsweep.record import offers
from dialsweep.record.model import BaselineComparison, Confirmation, Estimate, Record, Result, Run
from dialsweep.search.confirmation import conclude
from dialsweep.search.estimate import estimate, luck
from dialsweep.search.interval import paired_interval, verdict_of
from dialsweep.stages.tallies import DEV, load_tallies
from dialsweep.storage.location import Location
from dialsweep.training.predictions import Predictions

Folders = Callable[[Run | Result], Location]
_MOST_RIVALS = 12  # the trials behind these seldom win a bootstrap sample


def _estimate(
    record: Record, config: Config, folds: Folds, folder: Folders
) -> tuple[Estimate | None, float]:
    """The estimate, if turns of the new domain were held out, and the luck that it omits."""
    is_new_domain = config.data.dev or config.choose_by == "target" or not config.data.target
    model = offers.exported(record)
    if (
        not (record.refits and model and model.scores and is_new_domain)
        or config.choose_by == "unlabeled"
    ):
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


def _against_baseline(
    record: Record, metric: Metric, folder: Folders, luck: float
) -> BaselineComparison | None:
    model, baseline = offers.exported(record), next(iter(offers.baselines(record)), None)
    if not (model and model.measurement and baseline and baseline.measurement):
        return None
    name, ours = next(iter(load_tallies(folder(model.measurement)).items()))
    theirs = load_tallies(folder(baseline.measurement))[name]
    low, high = paired_interval(ours, theirs, metric)
    return BaselineComparison(
        verdict=verdict_of(bounds := (low - luck, high - luck)),
        set="target" if name == DEV and record.choose_by == "target" else name,
        model=model.name,
        baseline=baseline.name,
        model_score=ours.score(metric) - luck,
        baseline_score=theirs.score(metric),
        interval=bounds,
        turn_labels_only=model.measurement.output["tags_spans"],
    )


def verdicts(
    record: Record, config: Config, folds: Folds, folder: Folders
) -> tuple[Confirmation | None, BaselineComparison | None, Estimate | None]:
    """Without a test set the verdicts use held-out turns. Those of the old domain give none."""
    confirmation = None
    if record.finalists and record.ranked():
        seeds, sets = config.sweep.confirm.seeds, list(config.data.test) or [DEV]
        confirmation = conclude(
            record, seeds, config.metric, sets, lambda r: load_tallies(folder(r))
        )
    confirmed = record.model_copy(update={"confirmation": confirmation})
    estimated, gained = _estimate(confirmed, config, folds, folder)
    if config.data.test:
        return confirmation, _against_baseline(confirmed, config.metric, folder, 0), estimated
    if record.choose_by == "unlabeled" or (record.refits and not estimated):
        withheld = {"verdict": "unclear", "difference": None, "interval": None}
        return confirmation and confirmation.model_copy(update=withheld), None, None
    return confirmation, _against_baseline(confirmed, config.metric, folder, gained), estimated
