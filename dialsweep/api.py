"""The Python API. Each function does what the command of the same name does.

A `space` or `config` is a YAML file's path, or a dict whose paths are relative to the working
folder. `overrides` maps dotted keys to values, as `--set` does. Heavy imports wait for the call.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dialsweep.cluster import LINK
from dialsweep.dialogue import Json
from dialsweep.errors import InputError
from dialsweep.shipped import QUICKSTART

if TYPE_CHECKING:
    from dialsweep.config.space import Space
    from dialsweep.models.predictor import Predictor
    from dialsweep.record.folder import SweepFolder
    from dialsweep.record.model import Record

PathLike = str | os.PathLike[str]
Overrides = Mapping[str, Any] | None


def open_folder(path: PathLike) -> "SweepFolder":
    from dialsweep.progress import warn
    from dialsweep.record.folder import SweepFolder

    return SweepFolder(Path(path), warn)


def open_sweep(path: PathLike, *, models: bool = False) -> tuple["SweepFolder", "Record"]:
    """With the newest record: a sweep on a cluster may have gone on since the last look."""
    folder = open_folder(path)
    if not (folder.path / LINK).is_file():
        return folder, folder.read()
    from dialsweep.cluster.client import newest_record

    return folder, newest_record(folder, models=models)


def open_space(space: PathLike | Json, overrides: Overrides = None) -> "Space":
    from dialsweep.config import trees
    from dialsweep.config.space import Space
    from dialsweep.config.validation import Origin

    if not isinstance(space, dict):
        return Space.load(Path(space), overrides)
    tree = trees.absolute_paths(space, Path.cwd())
    return Space.with_overrides(tree, Origin("the config"), overrides or {})


def default_folder(space: PathLike | Json | None) -> Path:
    return Path("sweeps", "sweep" if isinstance(space, dict) else Path(space or QUICKSTART).stem)


def run(
    space: PathLike | Json | None = None,
    out: PathLike | None = None,
    *,
    trials: int | None = None,
    hours: float | None = None,
    overrides: Overrides = None,
    cluster: PathLike | None = None,
) -> Json:
    """Starts, resumes or extends a sweep, and returns its `status`.

    With no `space` it takes the one stored in `out`, or else the quick start.
    """
    from dialsweep.config.stored import stored_space
    from dialsweep.record.status import status as status_of
    from dialsweep.report.page import write_page

    if hours is not None and not hours > 0:
        raise InputError(f"--hours is {hours:g}. Give a time above 0.")
    folder = open_folder(out or default_folder(space))
    overrides = dict(overrides or {}) | ({} if trials is None else {"sweep.trials": trials})
    if space is None and (known := folder.find()):
        opened = stored_space(known.space, folder.path, known.last_folder, overrides)
    else:
        opened = open_space(QUICKSTART if space is None else space, overrides)
    if trials is not None and opened.sweep.search == "grid":
        raise InputError("--trials does not apply to a grid. To extend one, raise sweep.seeds.")
    if cluster:
        from dialsweep.cluster.client import run_on_cluster

        record = run_on_cluster(opened, folder, Path(cluster), hours)
    else:
        from dialsweep.sweep.running import run_sweep

        record = run_sweep(opened, folder, hours)
    write_page(record, folder.path)
    return status_of(record)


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
        from dialsweep.models.mistakes import winners_mistakes

        mistakes = winners_mistakes(opened, record)
    return write_page(record, opened.path, mistakes)


def check(space: PathLike | Json, *, overrides: Overrides = None) -> Json:
    """What `dialsweep check --json` prints. After it, `run` needs no network."""
    from dialsweep.sweep.checking import check_space

    return check_space(open_space(space, overrides))


def export(folder: PathLike, to: PathLike, *, top: int = 1) -> Json:
    """Writes the winner's `config.yaml` and `model`, and the configs of `top` - 1 runners-up."""
    opened, record = open_sweep(folder, models=True)
    from dialsweep.models.exporting import export as export_to

    winner = export_to(opened, record, Path(to), top)
    facts = {
        "trial": winner.trial,
        "seed": winner.seed,
        "threads": winner.threads,
        "score": winner.score,
    }
    return facts | {"config": str(Path(to, "config.yaml")), "model": str(Path(to, "model"))}


def train(config: PathLike | Json, out: PathLike, *, overrides: Overrides = None) -> Json:
    """Trains one config, or a space's defaults, to `out/model`. Returns its dev `scores`."""
    from dialsweep.models.single import train_config

    return train_config(open_space(config, overrides).default, Path(out))


def pretrain(config: PathLike | Json, out: PathLike, *, overrides: Overrides = None) -> Path:
    """Writes the adapted encoder as a folder that `transformers.AutoModel` loads."""
    from dialsweep.models.single import pretrain_config

    switched_on = {**(overrides or {}), "pretrain.enabled": True}
    pretrain_config(open_space(config, switched_on).default, Path(out))
    return Path(out)


def load(model: PathLike, *, overrides: Overrides = None) -> "Predictor":
    """An exported model, with `predict`, `stream` and `evaluate`.

    It reads files as its training data was read. `overrides` may change `data.columns`,
    `data.speakers` and `data.sheet`.
    """
    from dialsweep.config.validation import with_reading
    from dialsweep.models.predictor import Predictor
    from dialsweep.models.saving import find_model, open_model

    folder = find_model(Path(model))
    loaded, options = open_model(folder)
    return Predictor(loaded, folder, with_reading(options, overrides or {}))
