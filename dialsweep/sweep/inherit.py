"""`run --from`: starts a sweep with what another one found."""

from dialsweep.config.points import searchable_values
from dialsweep.config.space import Space
from dialsweep.config.stored import stored_space
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import say, warn
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record, Run
from dialsweep.report.advice import more_trials
from dialsweep.report.words import counted
from dialsweep.sweep.outdated import changed_code, outdated_runs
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
        **config.model_dump(include={"task", "metric", "choose_by", "folds", "refit", "seed"}),
        "rows": list(space.rows),
    }


def check_source(known: Record | None, folder: SweepFolder, source: SweepFolder) -> None:
    """A sweep that has begun can be given only the `--from` that it began with."""
    old = source.read()
    if known and known.trials and known.started_from not in (old.id, ""):
        raise InputError(
            f"{folder.shown} already holds a sweep, which did not start from {source.shown}. "
            "Give --out a new folder, or leave out --from to resume that sweep."
        )


def _fitting_trials(setup: Setup, old: Record, old_space: Space) -> list[Run]:
    """The finished trials that the new space contains, with their params there."""
    fitting = []
    for trial in (each for each in old.trials if each.state in ("complete", "pruned")):
        params = setup.space.params_giving(old_space.config(trial.params))
        if params is None or trial.seed != setup.space.default.seed:
            continue
        base = setup.prepare(setup.space.config(params)).base
        must_run_whole = params == setup.space.defaults and trial.state == "pruned"
        if base.fingerprint in old.contents["model.encoder"].split() and not must_run_whole:
            fitting.append(trial.model_copy(update={"params": params}))
    return fitting


def _kept_trials(setup: Setup, old: Record, old_space: Space) -> list[Run]:
    """The fitting trials that today's code would train alike, with the defaults first."""
    fitting, code = _fitting_trials(setup, old, old_space), changed_code(old, setup)
    if outdated := outdated_runs(fitting, setup, code):
        say(
            f"Leaving out {counted(len(outdated), 'trial')}, since the code of "
            f"{', '.join(code)} has changed. The best configs are tried first."
        )
    kept = (trial for trial in fitting if trial.name not in outdated)
    return sorted(kept, key=lambda trial: trial.params != setup.space.defaults)


def inherit(record: Record, setup: Setup, folder: SweepFolder, source: SweepFolder) -> Record:
    """Fills in a new sweep's record. The count of test reads carries over in every case."""
    if setup.grid:
        raise InputError("--from does not apply to a grid, which runs every config that it lists.")
    old = source.read()
    space, old_space = setup.space, stored_space(old.space, source.path, old.last_folder)
    changes = differences(_conditions(old, old_space), _conditions(record, space))
    trials: list[Run] = []
    reruns: list[Run] = []
    kept = [] if changes else _kept_trials(setup, old, old_space)
    if kept and kept[0].params != space.defaults:
        trials.append(Run(trial=0, params=space.defaults, seed=space.default.seed))
    numbers = {}
    for trial in kept:
        numbers[trial.name] = f"trial-{len(trials)}"
        runs = [trial, *(r for r in old.reruns if r.trial == trial.trial and r.state == "complete")]
        renumbered = {"trial": len(trials), "params": trial.params}
        copies = [run.model_copy(update=renumbered) for run in runs]
        for run, copy in zip(runs, copies, strict=True):
            source.copy_files(old, run, folder.run_folder(record, copy))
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
            f"To search the new space, run it again with --trials {more_trials(len(trials))}."
        )
    readings = tuple(numbers.get(each, f"{old.id} {each}") for each in old.test_readings)
    fields = {"trials": tuple(trials), "reruns": tuple(reruns), "inherited": tuple(inherited)}
    counts = {"asked": max(record.asked, len(trials)), "test_readings": readings}
    return record.model_copy(update=fields | counts | {"started_from": old.id})
