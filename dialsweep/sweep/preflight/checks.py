"""All that can be known of a sweep before it runs."""

import math
from collections.abc import Iterator
from pathlib import Path

from dialsweep.config.schema import Config
from dialsweep.config.space import Space
from dialsweep.core.dialogue import Json
from dialsweep.data.cautions import data_warnings
from dialsweep.data.encoder_checks import encoder_warnings
from dialsweep.data.prepared import Prepared
from dialsweep.data.profile import profiles
from dialsweep.data.sets import SET_KEYS
from dialsweep.messages.progress import say, warn
from dialsweep.report.words import counted
from dialsweep.stages import pretrain
from dialsweep.sweep.preflight.estimate import estimate
from dialsweep.sweep.resources.clusters import nodes_in
from dialsweep.sweep.setup import Setup


def config_warnings(config: Config, prepared: Prepared) -> list[str]:
    return [*encoder_warnings(config), *data_warnings(config, prepared)]


def _warnings(setup: Setup) -> Iterator[str]:
    for config, _ in setup.variants:
        yield from encoder_warnings(config)
    for config in setup.space.variants("model.encoder"):
        yield from data_warnings(config, setup.prepare(config))
    if setup.pretrainings == math.inf and not setup.settings.hours:
        searched = setup.space.dimensions.items()
        keys = [k for k, each in searched if k.startswith(pretrain.KEYS) and not each.every_value()]
        yield (
            f"{', '.join(keys) or 'The space'} takes too many values for trials to share a "
            "pretraining, so each needs its own. Give it a `choice` of a few."
        )


def brief(setup: Setup) -> list[str]:
    """Tells the user about the data and the pretrainings. Returns the warnings that it gave."""
    warnings = list(dict.fromkeys(_warnings(setup)))
    for warning in warnings:
        warn(warning)
    if 0 < (count := 0 if setup.settings.hours else setup.pretrainings) < setup.trials:
        most = counted(int(count), "pretraining")
        say(f"These {setup.trials} trials need at most {most} between them.")
    elif 1 < setup.trials <= count < math.inf:
        say(f"These {setup.trials} trials may each need a pretraining of their own.")
    return warnings


def check_space(space: Space, cluster: Path | None = None) -> Json:
    nodes = nodes_in(cluster) if cluster else None
    setup = Setup(space)
    warnings = brief(setup)
    sets: Json = {}
    seen = []
    for name, row in (space.rows or {"": space}).items():
        own_data = row.default.data.model_dump(include=set(SET_KEYS))
        if own_data not in seen:
            seen.append(own_data)
            found = profiles(row.default, setup.prepare(row.default))
            if row.default.choose_by == "target":  # the target set stands in for dev
                del found["dev"]
            sets |= {f"{name} {key}".strip(): vars(profile) for key, profile in found.items()}
    return {
        "trials": setup.trials,
        "hours": setup.settings.hours,
        "confirmation_runs": setup.reruns,
        "rungs": setup.rungs,
        "folds": setup.folds.count,
        "never_held_out": setup.folds.never_held_out,
        "unscored": setup.folds.unscored,
        "sets": sets,
        "warnings": warnings,
        "estimate": estimate(setup, nodes),
    }
