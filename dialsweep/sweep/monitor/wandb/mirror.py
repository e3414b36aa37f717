"""Copies the record to wandb. It reads nothing else, so no dialogue text can reach wandb.

Run as a module by `tracking`. It follows the record until its input closes.
"""

import json
import os
import shutil
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import psutil
import wandb
from filelock import FileLock

from dialsweep.core.dialogue import Json
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record, Run
from dialsweep.storage.files import fingerprint, write_file
from dialsweep.sweep.monitor.wandb import result
from dialsweep.sweep.monitor.wandb.login import wandb_mode
from dialsweep.sweep.monitor.wandb.view import sweep_view

_POLL_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 300
_LAST_CHANCE_SECONDS = 90  # after a kill of the driver, nobody else would end this process
# Only the settings that begin with x_ keep the machine's paths, names and packages from wandb.
_NOTHING_BUT_NUMBERS = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
    "silent": True,
    "symlink": False,
    "init_timeout": 20,
}


def _tell(line: str) -> None:
    """The driver shows the line, if it is still there."""
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), f"{line}\n".encode())


def _result(trial: Run) -> Json:
    tests = {
        f"{name}/{key}": value for name, each in trial.tests.items() for key, value in each.items()
    }
    params = {f"params/{key}": value for key, value in trial.params.items()}  # for the view
    return {"state": trial.state, "score": trial.score, "seconds": trial.seconds} | tests | params


class Mirror:
    """Makes one wandb run for each trial, and a closing run with the sweep's result.

    It notes on disk which runs are whole, so that it can start again at any moment, and send
    each step exactly once.
    """

    def __init__(self, folder: Path, mode: Any, project: str, entity: str | None) -> None:
        self._folder, self._mode, self._project, self._entity = folder, mode, project, entity
        self._done_file = folder / "wandb" / "mirrored.json"
        try:
            self._done: dict[str, str] = json.loads(self._done_file.read_text())["runs"]
        except (FileNotFoundError, ValueError):
            self._done = {}
        self._open: dict[str, Any] = {}
        self._logged: dict[str, int] = {}
        self._owes_view = mode == "online"

    def _mark(self, name: str, version: str) -> None:
        self._done[name] = version
        write_file(self._done_file, json.dumps({"format": 1, "runs": self._done}).encode())

    def _start(self, record: Record, name: str, job_type: str, config: Json) -> Any:
        # Trials that are run again need new ids, or wandb would drop their steps as repeats.
        sweep = f"{record.id}-{record.restarts}" if record.restarts else record.id
        run_id = f"{sweep}-{name}"
        for earlier in self._folder.glob(f"wandb/offline-run-*-{run_id}"):
            shutil.rmtree(earlier)  # cut short by a kill, or outdated
        run = wandb.init(
            id=run_id,
            name=name,
            group=f"{record.name}-{sweep}",
            job_type=job_type,
            config=config,
            project=self._project,
            entity=self._entity,
            dir=self._folder,
            mode=self._mode,
            resume="allow" if self._mode == "online" else None,
            reinit="create_new",
            settings=wandb.Settings(**_NOTHING_BUT_NUMBERS),
        )
        self._logged[name] = max(run.step - 1, 0) if run.resumed else 0
        if self._owes_view:
            self._owes_view = False
            self._show_view(record, run)
        return run

    def _show_view(self, record: Record, run: Any) -> None:
        try:
            if "view" not in self._done:
                view = sweep_view(record, run.entity, run.project, run.group)
                self._mark("view", view.save().url)
            _tell(f"Watch in wandb: {self._done['view']}")
        except Exception as error:  # the runs matter more than their view
            _tell(f"wandb could not save a view ({error}). The runs are at {run.project_url}")

    def _trial(self, record: Record, trial: Run) -> None:
        """Offline, nobody is watching, so a run is written whole when its trial ends."""
        name, has_ended = trial.name, trial.state != "running"
        if name in self._done or not (has_ended or self._mode == "online"):
            return
        if name not in self._open:
            self._open[name] = self._start(record, name, "trial", result.trial_config(trial))
        run = self._open[name]
        for number in range(self._logged[name] + 1, len(trial.evaluations) + 1):
            evaluation = trial.evaluations[number - 1]
            scored = "folds" if evaluation.is_fold else "dev"
            values = {f"{scored}/{key}": value for key, value in evaluation.scores.items()}
            values |= {f"loss/{key}": value for key, value in evaluation.losses.items()}
            values |= {"criterion": evaluation.score, "train_step": evaluation.step}
            run.log(values, step=number, commit=True)
            self._logged[name] = number
        if has_ended:
            run.summary.update(_result(trial))
            self._open.pop(name).finish(exit_code=int(trial.state == "failed"))
            self._mark(name, trial.state)

    def _leaderboard(self, record: Record) -> None:
        tables, summary = result.tables(record), result.summary(record)
        version = fingerprint([tables, summary])
        if self._done.get("leaderboard") != version:
            run = self._start(
                record, "leaderboard", "summary", {"task": record.task, "metric": record.metric}
            )
            logged = {name: wandb.Table(*table) for name, table in tables.items()}
            # wandb would also make an artifact of a table that is not bound yet. An offline run
            # names that by its absolute path, and could then not be synced after a move.
            for name, table in logged.items():
                table.bind_to_run(run, name, run.step)
            run.log(logged)
            run.summary.update(summary)
            run.finish()
            self._mark("leaderboard", version)

    def catch_up(self, record: Record) -> None:
        for trial in record.trials:
            self._trial(record, trial)
        if record.state in ("finished", "failed"):
            self._leaderboard(record)


def _start_again(path: str, project: str, entity: str, failures: int) -> NoReturn:
    """wandb's service keeps the ids of the runs that failed, and would refuse them again."""
    for service in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            service.kill()
            service.wait()
    os.environ.pop("WANDB_SERVICE", None)
    arguments = [path, project, entity, str(failures)]
    os.execv(sys.executable, [sys.executable, "-P", "-m", __spec__.name, *arguments])


def _watch_driver() -> threading.Event:
    """The event is set when the driver has closed this process's input, or has died."""
    closed = threading.Event()

    def wait() -> None:
        sys.stdin.read()
        closed.set()
        threading.Event().wait(_LAST_CHANCE_SECONDS)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
    return closed


def main(path: str, project: str, entity: str, earlier_failures: str = "0") -> None:
    """After a failed call it tries again, with growing pauses, for as long as the sweep runs.

    What could not be sent by the sweep's end is written offline.
    """
    folder, failures = SweepFolder(Path(path)), int(earlier_failures)
    home = folder.path / "wandb"
    # All of wandb's files stay in the sweep's folder, so that it can be synced after a move.
    os.environ |= {"WANDB_DATA_DIR": str(home), "WANDB_CACHE_DIR": str(home / "cache")}
    mode = os.environ["WANDB_MODE"] = wandb_mode()
    if mode == "disabled":
        return
    if mode == "offline" and not failures:
        _tell("wandb is offline. {sync}")
    home.mkdir(exist_ok=True)
    closed = _watch_driver()
    with FileLock(home / ".lock"):  # a killed run's mirror may still be finishing
        mirror, is_last = Mirror(folder.path, mode, project, entity or None), False
        while not is_last:
            is_last = closed.is_set()
            try:
                mirror.catch_up(folder.read())
            except Exception as error:  # an odd answer of the server raises pydantic's errors
                if mode != "online":
                    raise
                cause = str(error).partition("\n")[0] or type(error).__name__
                traceback.print_exc()  # shown with DIALSWEEP_DEBUG
                if closed.is_set():
                    _tell(f"wandb cannot be reached, so it goes on offline ({cause}). {{sync}}")
                    os.environ["WANDB_MODE"] = "offline"
                elif not failures:
                    _tell(f"wandb cannot be reached, and will be tried again ({cause}).")
                closed.wait(min(_POLL_SECONDS << failures, _LONGEST_PAUSE_SECONDS))
                _start_again(path, project, entity, failures + 1)
            closed.wait(_POLL_SECONDS)
        wandb.teardown()
    os._exit(0)  # the reading thread would otherwise hold standard input at shutdown


if __name__ == "__main__":
    main(*sys.argv[1:])
