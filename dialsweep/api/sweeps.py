"""The functions that train, and those that read a sweep."""

from pathlib import Path
from typing import TYPE_CHECKING

from dialsweep.api.opening import (
    Overrides,
    PathLike,
    commands_for,
    default_folder,
    open_folder,
    open_space,
    open_sweep,
)
from dialsweep.cluster import LINK
from dialsweep.config.shipped import QUICKSTART
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import say

if TYPE_CHECKING:
    from dialsweep.record.model import Record


def run(
    space: PathLike | Json | None = None,
    out: PathLike | None = None,
    *,
    trials: int | None = None,
    hours: float | None = None,
    overrides: Overrides = None,
    cluster: PathLike | None = None,
    start_from: PathLike | None = None,
) -> Json:
    """Starts, resumes or extends a sweep, says the verdict, and returns its `status`.

    `start_from` is another sweep's folder, as `--from` gives it. With no `space` it takes the one
    stored in `out`, or else the one stored in `start_from`, or else the quick start.
    """
    from dialsweep.record.status import status as status_of
    from dialsweep.report.verdicts import verdict_lines

    record = run_to_end(space, out, trials, hours, overrides, cluster, start_from)
    say("\n".join(verdict_lines(record)))
    return status_of(record)


def run_to_end(
    space: PathLike | Json | None,
    out: PathLike | None,
    trials: int | None,
    hours: float | None,
    overrides: Overrides,
    cluster: PathLike | None,
    start_from: PathLike | None,
) -> "Record":
    """The work of `run`, which the function and the command each close in their own way."""
    from dialsweep.config import trees
    from dialsweep.config.space import Space
    from dialsweep.config.stored import stored_space
    from dialsweep.report.page import write_page

    if hours is not None and not hours > 0:
        raise InputError(f"--hours is {hours:g}. Give a time above 0.")
    folder = open_folder(out or default_folder(space))
    overrides = dict(overrides or {}) | ({} if trials is None else {"sweep.trials": trials})
    if trials is not None or ("sweep.trials" in overrides and "sweep.hours" not in overrides):
        overrides["sweep.hours"] = None  # a number that is asked for is no mere cap
    source = open_folder(start_from) if start_from and not folder.find() else folder
    if space is None and (start_from or folder.find()):
        known = source.read()
        opened = stored_space(
            known.space, source.path, known.last_folder, overrides, import_plugins=True
        )
    else:
        opened = open_space(QUICKSTART if space is None else space, overrides, sweep=folder)
    if trials is not None and opened.sweep.search == "grid":
        raise InputError("--trials does not apply to a grid. To extend one, raise sweep.seeds.")
    if hours and opened.sweep.hours:
        opened = Space(trees.with_values(opened.tree, {"sweep.hours": hours}), opened.origin)
    if cluster and start_from:
        raise InputError(
            "--from needs both sweeps on one machine. On a cluster, export the earlier sweep and "
            "list its config.yaml under sweep.start_with."
        )
    if cluster:
        from dialsweep.cluster.client import run_on_cluster

        record = run_on_cluster(opened, folder, Path(cluster), hours)
    else:
        from dialsweep.sweep.run import run_sweep

        record = run_sweep(
            opened, folder, hours, start_from=open_folder(start_from) if start_from else None
        )
    write_page(record, commands_for(folder, absolute=True))
    return record


def stop(folder: PathLike) -> None:
    """Stops a sweep that runs on a cluster. `run` resumes it."""
    from dialsweep.cluster.client import ask_head

    if not Path(folder, LINK).is_file():
        raise InputError(f"{folder} holds no sweep on a cluster. Ctrl-C stops a local one.")
    ask_head(open_folder(folder), "stop")


def status(folder: PathLike) -> Json:
    """What `dialsweep status --json` prints."""
    from dialsweep.record.status import status as status_of

    return status_of(open_sweep(folder)[1])


def write_report(folder: PathLike, *, examples: bool = False) -> Path:
    """Writes `report.html` in the folder. Only with `examples` does it hold dialogue text."""
    from dialsweep.report.page import write_page

    (opened, record), mistakes = open_sweep(folder, models=examples), None
    if examples:
        from dialsweep.models.mistakes import errors_by_label

        mistakes = errors_by_label(opened, record)
    return write_page(record, commands_for(opened, absolute=True), mistakes)


def check(
    space: PathLike | Json, *, overrides: Overrides = None, cluster: PathLike | None = None
) -> Json:
    """What `dialsweep check --json` prints. After it, `run` needs no network."""
    from dialsweep.sweep.preflight.checks import check_space

    return check_space(open_space(space, overrides), Path(cluster) if cluster else None)


def train(config: PathLike | Json, out: PathLike, *, overrides: Overrides = None) -> Json:
    """Trains one config, or a space's defaults, to `out/model`. Returns its dev `scores`."""
    from dialsweep.sweep.single import train_config

    return train_config(open_space(config, overrides), Path(out))


def pretrain(config: PathLike | Json, out: PathLike, *, overrides: Overrides = None) -> Path:
    """Writes the adapted encoder as a folder that `transformers.AutoModel` loads."""
    from dialsweep.sweep.single import pretrain_config

    switched_on = {**(overrides or {}), "pretrain.enabled": True}
    pretrain_config(open_space(config, switched_on).default, Path(out))
    return Path(out)
