"""What a user is told about the data and the pretraining before a sweep starts."""

from collections.abc import Iterator

from dialsweep.prepare.cautions import data_warnings
from dialsweep.progress import say, warn
from dialsweep.report.words import counted
from dialsweep.sweep.setup import Setup


def _warnings(setup: Setup) -> Iterator[str]:
    for config in setup.space.variants("model.encoder"):
        yield from data_warnings(config, setup.prepare(config))
    if setup.pretraining_configs is None:
        keys = ", ".join(setup.unshareable_keys()) or "The space"
        yield (
            f"{keys} takes too many values for trials to share a pretraining, so this can cost "
            f"{counted(setup.trials, 'pretraining')}. Give it a `choice` of a few."
        )


def brief(setup: Setup) -> list[str]:
    """Returns the warnings that it gave."""
    warnings = list(dict.fromkeys(_warnings(setup)))
    for warning in warnings:
        warn(warning)
    if configs := setup.pretraining_configs:
        to_do = len(setup.pretrainings_to_do())
        say(
            f"The space has {counted(len(configs), 'pretraining')}, {len(configs) - to_do} already "
            f"stored: it can cost {min(to_do, setup.trials)}."
        )
    return warnings
