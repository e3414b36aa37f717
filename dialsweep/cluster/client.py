"""The user's side: starts or joins a sweep on the head, and brings its results home."""

import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Literal

from dialsweep.cluster.link import Link, Unreachable
from dialsweep.cluster.protocol import Message, Request
from dialsweep.config.space import Space
from dialsweep.messages.errors import DialsweepError, InputError, Interrupted
from dialsweep.messages.progress import say, warn
from dialsweep.record.folder import INPUTS, SweepFolder
from dialsweep.record.model import Record
from dialsweep.record.offers import exported
from dialsweep.sweep.monitor.terminal import Display
from dialsweep.sweep.monitor.wandb.tracking import wandb_environment
from dialsweep.sweep.resources.clusters import ClusterFile, with_cluster_storage


def _bring_home(link: Link, folder: SweepFolder, record: Record) -> None:
    """What `export`, `report`, optuna-dashboard and `wandb sync` need once the cluster is gone."""
    link.fetch(link.address.folder, ["optuna.log", "wandb/offline-run-*/**"])
    kept = [
        f"runs/{run.name}/{file}"
        for run in record.entries.values()
        if run.state == "complete" and run.weights
        for file in (run.weights, *run.files)
    ]
    link.fetch(link.address.folder, ["tokenizers/**", *kept])
    if record.storage and not folder.home(record).is_remote:
        link.fetch(record.storage, ["tokenizers/**", *kept])


def _follow(link: Link, request: Request, folder: SweepFolder) -> Message:
    display, here = Display(), f"wandb sync {shlex.quote(folder.shown)}"
    there = re.compile(rf"wandb sync .*/{re.escape(link.address.folder)}'?(?=/wandb/)")
    with display.showing():
        for message in link.ask(request):
            if message.record and message.record.id:  # measuring a GPU has a record of its own
                folder.keep(message.record)
            if message.line is not None:
                line = there.sub(lambda _: here, message.line)  # the offline runs will come home
                (display.event if message.is_event else display.say)(line)
            if message.record and message.active is not None and display.is_due():
                display.draw(message.record, message.active, message.seconds_left)
    return message


def _logins(space: Space) -> dict[str, str]:
    """The variables that give the head the user's wandb login, and their token for the hub."""
    from huggingface_hub import constants, get_token

    logins = wandb_environment() if space.sweep.wandb.enabled else {}
    token = get_token()  # it goes with the address of the hub that it is for
    return logins | ({"HF_TOKEN": token, "HF_ENDPOINT": constants.ENDPOINT} if token else {})


def run_on_cluster(
    space: Space, folder: SweepFolder, cluster_file: Path, hours: float | None
) -> Record:
    """Starts, resumes or joins the sweep on the head, and follows it to its end."""
    from dialsweep.cluster.inputs import pack_inputs

    cluster = ClusterFile.read(cluster_file)
    space = with_cluster_storage(space, cluster, folder)
    if cluster.may_have_workers and not space.sweep.storage:
        raise InputError(
            f"The workers of {cluster_file} need storage that they all see. Add "
            "`dialsweep_storage` under `provider` there, or --set sweep.storage=s3://BUCKET/FOLDER."
        )
    with folder.lock():
        link = Link.to_cluster(cluster_file, folder.path)
        if space.sweep.storage:
            peek = Request(action="peek", folder=link.address.folder, storage=space.sweep.storage)
            *_, answer = link.ask(peek)
            if answer.error:
                raise InputError(answer.error)
        tree, known = pack_inputs(space, folder.path), folder.find()
        request = Request(
            action="run",
            folder=link.address.folder,
            space=tree,
            hours=hours,
            sweep_id=known.id if known else None,
            environment=_logins(space),
        )
        link.save()
        try:
            link.send(INPUTS)
            ending = _follow(link, request, folder)
            if ending.record:
                _bring_home(link, folder, ending.record)
        except KeyboardInterrupt:
            say(f"The sweep goes on. `dialsweep stop {folder.shown}` stops it.")
            raise Interrupted("Detached.", status=130) from None
        except Unreachable as error:
            raise Unreachable(f"{error}. The same command attaches again, or resumes.") from None
    if ending.status == 0 and ending.record:
        return ending.record
    if ending.status not in (1, 2):
        raise Interrupted(str(ending.error), ending.status or 1)
    raise (InputError if ending.status == 2 else DialsweepError)(ending.error)


def ask_head(
    folder: SweepFolder, action: Literal["peek", "stop"], *, models: bool = False
) -> Record | None:
    link = Link.saved_in(folder.path)
    *_, answer = link.ask(Request(action=action, folder=link.address.folder))
    known = folder.find()
    if answer.record is None or (known and known.id != answer.record.id):
        return None
    folder.keep(answer.record)  # which deletes the models of trials that were run again
    if models or answer.record.state != "running":
        _bring_home(link, folder, answer.record)
    return answer.record


def newest_record(folder: SweepFolder, *, models: bool) -> Record:
    """From the head while the sweep may have gone on there; else from the storage or the folder."""
    known = folder.find()
    best = known and exported(known)
    if known and known.state == "finished" and best and folder.has_model(known, best.entry):
        return known
    try:
        if record := ask_head(folder, "peek", models=models):
            return record
    except Unreachable as error:
        warn(f"{error}. This is the last copy of the record.")
    with suppress(OSError):
        folder.catch_up()
    return folder.read()
