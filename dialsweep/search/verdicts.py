"""The two verdicts of a sweep, given once all of its jobs have ended.

The first is about the winning config against the defaults, over fresh seeds. The second is about
the very model that `export` gives against the baseline, over draws of the test dialogues.
"""

from collections.abc import Callable

from dialsweep.config.space import Space
from dialsweep.core.scoring import Metric
from dialsweep.record import offers
from dialsweep.record.model import BaselineComparison, Confirmation, Record, Result, Run
from dialsweep.search.confirmation import conclude
from dialsweep.search.interval import paired_interval, verdict_of
from dialsweep.stages.tallies import DEV, load_tallies
from dialsweep.storage.location import Location

Folders = Callable[[Run | Result], Location]


def _against_baseline(record: Record, metric: Metric, folder: Folders) -> BaselineComparison | None:
    model, baseline = offers.exported(record), next(iter(offers.baselines(record)), None)
    if not (model and model.measurement and baseline and baseline.measurement):
        return None
    name, ours = next(iter(load_tallies(folder(model.measurement)).items()))
    theirs = load_tallies(folder(baseline.measurement))[name]
    bounds = paired_interval(ours, theirs, metric)
    return BaselineComparison(
        verdict=verdict_of(bounds),
        set=name,
        model=model.name,
        baseline=baseline.name,
        model_score=ours.score(metric),
        baseline_score=theirs.score(metric),
        interval=bounds,
        turn_labels_only=model.measurement.output["tags_spans"],
    )


def verdicts(
    record: Record, space: Space, folder: Folders
) -> tuple[Confirmation | None, BaselineComparison | None]:
    """Without a test set the verdicts use dev. A dev set of the old domain gives none."""
    config, confirmation = space.default, None
    if record.finalists and record.ranked():
        seeds, sets = config.sweep.confirm.seeds, list(config.data.test) or [DEV]
        confirmation = conclude(
            record, seeds, config.metric, sets, lambda r: load_tallies(folder(r))
        )
    if record.choose_by != "dev" and not config.data.test:
        withheld = {"verdict": "unclear", "difference": None, "interval": None}
        return confirmation and confirmation.model_copy(update=withheld), None
    confirmed = record.model_copy(update={"confirmation": confirmation})
    return confirmation, _against_baseline(confirmed, config.metric, folder)
