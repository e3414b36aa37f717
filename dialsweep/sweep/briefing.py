"""What a user is told about the data and the pretraining before a sweep starts."""

from dialsweep.prepare.profile import data_warnings
from dialsweep.progress import say, warn
from dialsweep.report.words import counted
from dialsweep.sweep.setup import Setup
from dialsweep.training.pretraining import StoredEncoder


def _brief_pretraining(setup: Setup) -> None:
    configs = setup.pretraining_configs
    if configs is None:
        keys = ", ".join(setup.unshareable_keys()) or "The space"
        warn(
            f"{keys} takes too many values for trials to share a pretraining, so this can cost "
            f"{counted(setup.trials, 'pretraining')}. Give it a `choice` of a few."
        )
    elif configs:
        stored = sum(
            StoredEncoder.under(setup.settings.storage, key).seconds() is not None
            for key in configs
        )
        most = min(len(configs) - stored, setup.trials)
        say(
            f"The space has {counted(len(configs), 'pretraining')}, {stored} already stored: it can cost {most}."
        )


def brief(setup: Setup) -> None:
    spaces = setup.space.rows.values() or [setup.space]
    configs = [config for space in spaces for config in space.variants("model.encoder")]
    found = (each for config in configs for each in data_warnings(config, setup.prepare(config)))
    for warning in dict.fromkeys(found):
        warn(warning)
    _brief_pretraining(setup)
