"""Finds the results that today's code would not give, and has a sweep make them again."""

from collections.abc import Collection, Sequence

from dialsweep.config import trees
from dialsweep.config.schema import Config
from dialsweep.config.stored import stored_space
from dialsweep.data import sharding
from dialsweep.data.sets import key_of_test
from dialsweep.messages.progress import say
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record, Run
from dialsweep.report.words import counted
from dialsweep.search.stopping import Asha
from dialsweep.settings.registry import LossSettings
from dialsweep.stages.stage import stages
from dialsweep.stages.tallies import SCORED
from dialsweep.sweep.scheduler.plan import Plan, with_needs
from dialsweep.sweep.setup import Setup


def losses_of(*configs: Config) -> dict[str, LossSettings]:
    """Each loss that one of the configs switches on, by its dotted key."""
    return {key: loss for config in configs for key, loss in config.losses.items()}


def code_versions(setup: Setup) -> dict[str, int]:
    """The versions of tokenizing, of the stages, and of the losses of trials and students."""
    code = stages() | losses_of(*(config for config, _ in setup.variants))
    return {"tokenizing": sharding.VERSION} | {name: each.version for name, each in code.items()}


def changed_code(record: Record, setup: Setup) -> list[str]:
    return [key for key, now in code_versions(setup).items() if record.versions.get(key, 1) != now]


def outdated_runs(runs: Sequence[Run], setup: Setup, changed: Collection[str]) -> set[str]:
    """The runs that used changed code or data, and those that only their scores stopped early.

    `changed` holds keys of a record's `versions` and `contents`.
    """
    plan, outdated = Plan(setup), set()
    for run in runs:
        job, row = plan.run_job(run), f"sweep.rows.{run.row}." if run.row else ""
        sets = (key_of_test(k.removeprefix(SCORED)) if SCORED in k else k for k in job.shards)
        used = {"tokenizing", job.stage, *losses_of(job.config), *(f"{row}data.{k}" for k in sets)}
        if job.needs:  # a pretraining reads the unlabelled set too
            used |= {*(need.stage for need in with_needs([job]).values()), f"{row}data.unlabeled"}
        if used.intersection(changed):
            outdated.add(run.name)
    if outdated:
        asha = Asha(setup.rungs, setup.settings.stopping.reduction, setup.first_config.criterion)
        for run in (each for each in runs if each.phase == "search" and each.name not in outdated):
            if not asha.should_stop(run.trial, run.scores) and run.state == "pruned":
                outdated.add(run.name)
    return outdated


def _outdated_jobs(record: Record, setup: Setup, changed: Collection[str]) -> set[str]:
    """The name of a job that is not a run covers its versions and data, so the plan drops it."""
    outdated = outdated_runs(record.runs, setup, changed)
    planned = with_needs(job for phase in Plan(setup).phases(record) for job in phase.jobs)
    for job in planned.values():
        if any(need.name in outdated for need in job.needs.values()):
            outdated.add(job.name)
    outdated |= {each.name for each in record.results if not (each.shared or each.name in planned)}
    return outdated & record.entries.keys()


def _set_aside(record: Record, folder: SweepFolder) -> SweepFolder:
    """Copies the sweep as it stands to a folder of its own, inside `folder`."""
    name = f"earlier-{record.restarts + 1}"
    copy = SweepFolder(folder.path / name)
    space = stored_space(record.space, folder.path, record.last_folder).tree
    fields = {"space": trees.relative_paths(space, copy.path), "last_folder": str(copy.path)}
    earlier = record.model_copy(
        update=fields | {"storage": record.storage and (folder.home(record) / name).uri}
    )
    tokenizers = folder.home(record) / "tokenizers"
    for file in tokenizers.files():
        (copy.home(earlier) / "tokenizers" / file).write((tokenizers / file).read())
    for entry in record.entries.values():
        folder.copy_files(record, entry, copy.run_folder(earlier, entry))
    copy.publish(earlier)
    return copy


def without_outdated(
    record: Record, setup: Setup, folder: SweepFolder, reread: Collection[str]
) -> Record:
    """The record without any result of other code, or of the sets that are now read differently.

    A trial keeps its number and its params, and starts again. Its files are deleted before the
    new record is saved, so that it can never go on from a checkpoint of the other code.
    """
    code = changed_code(record, setup)
    if not (code or reread) or not (outdated := _outdated_jobs(record, setup, [*code, *reread])):
        return record
    again = {
        "trial": [each for each in record.trials if each.name in outdated],
        "confirmation run": [each for each in record.reruns if each.name in outdated],
    }
    named = [counted(len(runs), noun) for noun, runs in again.items() if runs]
    named += [each.title for each in record.results if each.name in outdated and each.role]
    causes = [f"the code of {', '.join(code)}"] * bool(code)
    causes += [f"the reading of {', '.join(reread)}"] * bool(reread)
    say(f"Changed since {folder.shown} last ran: {'; '.join(causes)}.")
    say(f"Old and new scores could not be compared, so these run again: {', '.join(named)}.")
    if record.best and any(record.entries[name].evaluations for name in outdated):
        place = f"{folder.shown}/{_set_aside(record, folder).path.name}"
        say(f"The earlier results stay in {place}, for `export`, until you delete that folder.")
    for name in outdated:
        folder.run_folder(record, record.entries[name]).delete()
    (folder.local / "wandb" / "mirrored.json").delete()  # so that wandb gets the new runs too
    kept = {"trial", "params", "row", "seed"}
    return record.model_copy(
        update={
            "restarts": record.restarts + 1,
            "seconds": 0.0 if again["trial"] else record.seconds,
            "rungs": tuple(setup.rungs),
            "trials": tuple(
                Run(**each.model_dump(include=kept)) if each.name in outdated else each
                for each in record.trials
            ),
            "reruns": tuple(each for each in record.reruns if each.name not in outdated),
            "results": tuple(each for each in record.results if each.name not in outdated),
            "confirmation": None,
            "baseline_comparisons": (),
            "estimate": None,
            "test_readings": tuple(
                f"{record.revision} {each}" if outdated.intersection(each.split()) else each
                for each in record.test_readings
            ),
        }
    )
