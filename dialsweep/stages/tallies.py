"""The sets that a job scores its model on, and the counts that it keeps for a bootstrap."""

import json
from collections.abc import Mapping

from dialsweep.batches.shards import Corpus
from dialsweep.core.scoring import Tally
from dialsweep.stages.costs.sizes import SetSize
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.job import Finished, Work
from dialsweep.storage.location import Location

SCORED = "scored:"
"""Begins the key of each of a job's shards that it is scored on. The set's name follows."""
DEV = "dev"
"""The name of the set that stands in where there is no test set."""
SPANS = "spans:"
"""Begins the name of the part of a model's tally that counts spans, and not whole turns' labels."""
_FILE = "tallies.json"


def scored_sets(work: Work) -> dict[str, Corpus]:
    keys = (key for key in work.assignment.shards if key.startswith(SCORED))
    return {key.removeprefix(SCORED): work.corpus(key) for key in keys}


def scored_sizes(load: Workload) -> list[SetSize]:
    return [size for key, size in load.sets.items() if key.startswith(SCORED)]


def scored(work: Work, tallies: Mapping[str, Tally], files: list[str]) -> Finished:
    """The end of a run that has been scored on those sets, if any, and that keeps those files."""
    if not tallies:
        return Finished(files=tuple(files))
    scores = {name: each.scores() for name, each in tallies.items()}
    return Finished({"tests": scores}, (*files, save_tallies(work.folder, tallies)))


def save_tallies(folder: Location, tallies: Mapping[str, Tally]) -> str:
    """Returns the file's name."""
    content = {"format": 1, "sets": {name: each.to_json() for name, each in tallies.items()}}
    (folder / _FILE).write(json.dumps(content).encode())
    return _FILE


def load_tallies(folder: Location) -> dict[str, Tally]:
    sets = json.loads((folder / _FILE).read())["sets"]
    return {name: Tally.from_json(each) for name, each in sets.items()}
