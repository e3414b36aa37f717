"""All that can be known of a sweep before it runs."""

from dataclasses import asdict

from dialsweep.config.space import Space
from dialsweep.dialogue import Json
from dialsweep.prepare.profile import profiles
from dialsweep.sweep.briefing import brief
from dialsweep.sweep.estimate import estimate
from dialsweep.sweep.setup import Setup


def check_space(space: Space) -> Json:
    setup = Setup(space)
    warnings = brief(setup)
    sets: Json = {}
    seen = []
    for name, row in (space.rows or {"": space}).items():
        own_data = row.default.data.model_dump(include={"train", "unlabeled", "dev", "test"})
        if own_data not in seen:
            seen.append(own_data)
            found = profiles(row.default, setup.prepare(row.default))
            sets |= {f"{name} {key}".strip(): vars(profile) for key, profile in found.items()}
    return {
        "trials": setup.trials,
        "confirmation_runs": setup.reruns,
        "rungs": setup.rungs,
        "sets": sets,
        "warnings": warnings,
        "estimate": asdict(estimate(setup)),
    }
