"""`run --from`: starts a sweep with what another one found."""

from dialsweep.config.space import Space
from dialsweep.config.start_with import searchable_values
from dialsweep.config.stored import stored_space
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import say, warn
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record, Run
from dialsweep.report.words import counted
from dialsweep.storage.location import Location
from dialsweep.sweep.resume import differences
from dialsweep.sweep.setup import Setup

_TRIED_FIRST = 3


def _conditions(record: Record, space: Space) -> Json:
    """All that must be equal, beside a trial's own settings, for two scores to be comparable."""
    config = space.default
    data = {key: each for key, each in record.contents.items() if key.startswith("data.")}
    limits = config.data.model_dump(include={"max_train_dialogues", "max_unlabeled_dialogues"})
    return {
        **data,
        **{f"data.{key}": each for key, each in limits.items()},
        **config.model_dump(include={"task", "metric", "choose_by", "seed"}),
        "rows": list(space.rows),
    }


def _copy_files(run: Run, source: Location, destination: Location) -> None:
    """A file that is gone is left out. Its run is then trained again."""
    for name in filter(None, (run.weights, *run.files)):
        if (source / name).size():
            (destination / name).write((source / name).read())


def _kept_trials(setup: Setup, old: Record, old_space: Space) -> list[tuple[Run, Json]]:
    """The finished trials that the new space contains, each with its params there."""
    kept: list[tuple[Run, Json]] = []
    for trial in (each for each in old.trials if each.state in ("complete", "pruned")):
        params = setup.space.params_giving(old_space.config(trial.params))
        if params is None or trial.seed != setup.space.default.seed:
            continue
        base = setup.prepare(setup.space.config(params)).base
        must_run_whole = params == setup.space.defaults and trial.state == "pruned"
        if base.fingerprint in old.contents["model.encoder"].split() and not must_run_whole:
            kept.append((trial, params))
    return sorted(kept, key=lambda pair: pair[1] != setup.space.defaults)


def inherit(
    record: Record, setup: Setup, folder: SweepFolder, source: SweepFolder, old: Record
) -> Record:
    """Fills in a new sweep's record. The count of test reads carries over in every case."""
    if setup.grid:
        raise InputError("--from does not apply to a grid, which runs every config that it lists.")
    space, old_space = setup.space, stored_space(old.space, source.path, old.last_folder)
    changes = differences(_conditions(old, old_space), _conditions(record, space))
    trials: list[Run] = []
    reruns: list[Run] = []
    kept = [] if changes else _kept_trials(setup, old, old_space)
    if kept and kept[0][1] != space.defaults:
        trials.append(Run(trial=0, params=space.defaults, seed=space.default.seed))
    numbers = {}
    for trial, params in kept:
        numbers[trial.name] = f"trial-{len(trials)}"
        runs = [trial, *(r for r in old.reruns if r.trial == trial.trial and r.state == "complete")]
        copies = [run.model_copy(update={"trial": len(trials), "params": params}) for run in runs]
        for run, copy in zip(runs, copies, strict=True):
            _copy_files(run, source.run_folder(old, run), folder.run_folder(record, copy))
        trials.append(copies[0])
        reruns += copies[1:]

    best = (old_space.row(trial.row).config(trial.params) for trial in old.standings())
    points = filter(None, (space.params_of(searchable_values(config)) for config in best))
    inherited = list({repr(params): params for params in points}.values())[:_TRIED_FIRST]
    if changes:
        say(f"No score of {source.shown} is kept, since it could not be compared:")
        say("\n".join([*changes[:12], "Its best configs are tried first."]))
    else:
        say(f"Keeping {len(kept)} of the {counted(len(old.trials), 'trial')} in {source.shown}.")
    if len(trials) >= record.asked and kept:
        warn(
            "No new config will be tried, since the kept trials count towards those asked for. "
            f"To search the new space, run the same command with --trials {2 * len(trials)}."
        )
    readings = tuple(numbers.get(each, f"{old.id} {each}") for each in old.test_readings)
    fields = {"trials": tuple(trials), "reruns": tuple(reruns), "inherited": tuple(inherited)}
    asked = max(record.asked, len(trials))
    return record.model_copy(update=fields | {"asked": asked, "test_readings": readings})
