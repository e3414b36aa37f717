"""The config of each model in a record."""

from pathlib import Path

from dialsweep.config.schema import Config
from dialsweep.config.stored import stored_space
from dialsweep.record.model import Record, Result, Run
from dialsweep.settings.distill import DistillSettings


def trial_of(record: Record, entry: Run | Result) -> Run:
    """The run itself, or the trial whose config a refitted winner or a student was made from."""
    return entry if isinstance(entry, Run) else record.trials[entry.settings["trial"]]


def config_of(folder: Path, record: Record, entry: Run | Result) -> Config:
    """The config that `train` makes this model from. A student's lists its teachers."""
    run = trial_of(record, entry)
    space = stored_space(record.space, folder, record.last_folder).row(run.row)
    config = space.config(run.params, seed=run.seed, threads=entry.threads)
    distill = entry.settings.get("distill", False) if isinstance(entry, Result) else False
    return config.model_copy(update={"distill": DistillSettings.model_validate(distill)})
