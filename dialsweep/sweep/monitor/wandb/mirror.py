"""Copies the record to wandb. It reads nothing else, so no dialogue text can reach wandb.

Run as a module by `tracking`. It follows the record until its input closes.
"""

import json
import os
import shutil
import sys
import threading
from pathlib import Path
from typing import Any, NoReturn

import wandb
from filelock import FileLock

from dialsweep.dialogue import Json
from dialsweep.files import fingerprint, write_file
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record, Run
from dialsweep.report.tables import by_standing
from dialsweep.report.words import headline
from dialsweep.sweep.monitor.wandb.view import sweep_view

_POLL_SECONDS = 2
_LAST_CHANCE_SECONDS = 90  # after a kill of the driver, nobody else would end this process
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


def _config(trial: Run) -> Json:
    in_grid = {"row": trial.row} if trial.row else {}
    return {**trial.params, "trial": trial.trial, "seed": trial.seed, **in_grid}


def _result(trial: Run) -> Json:
    tests = {
        f"{name}/{key}": value for name, each in trial.tests.items() for key, value in each.items()
    }
    return {"state": trial.state, "score": trial.score, "seconds": trial.seconds, **tests}


class Mirror:
    def __init__(self, folder: Path, mode: Any, project: str, entity: str | None) -> None:
        self._folder, self._mode, self._project, self._entity = folder, mode, project, entity
        self._done_file = folder / "wandb" / "mirrored.json"
        try:
            self._done: dict[str, str] = json.loads(self._done_file.read_text())["runs"]
        except (FileNotFoundError, ValueError):
            self._done = {}
        self._open: dict[str, Any] = {}
        self._logged: dict[str, int] = {}
        self._has_view = False

    def _mark(self, name: str, version: str) -> None:
        self._done[name] = version
        write_file(self._done_file, json.dumps({"format": 1, "runs": self._done}).encode())

    def _start(self, record: Record, name: str, job_type: str, config: Json) -> Any:
        run_id = f"{record.id}-{name}"
        for earlier in self._folder.glob(f"wandb/offline-run-*-{run_id}"):
            shutil.rmtree(earlier)  # cut short by a kill, or outdated
        run = wandb.init(
            id=run_id,
            name=name,
            group=f"{record.name}-{record.id}",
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
        if self._mode == "online" and not self._has_view:
            self._has_view = True
            self._show_view(record, run)
        return run

    def _show_view(self, record: Record, run: Any) -> None:
        try:
            if "view" not in self._done:
                self._mark(
                    "view", sweep_view(record, run.entity, run.project, run.group).save().url
                )
            print(f"Watch in wandb: {self._done['view']}", flush=True)
        except Exception as error:  # the runs matter more than their view
            print(
                f"wandb could not save a view ({error}). The runs are at {run.project_url}",
                flush=True,
            )

    def _trial(self, record: Record, trial: Run) -> None:
        """Offline, nobody is watching, so a run is written whole when its trial ends."""
        name, has_ended = trial.name, trial.state != "running"
        if name in self._done or not (has_ended or self._mode == "online"):
            return
        if name not in self._open:
            self._open[name] = self._start(record, name, "trial", _config(trial))
        run = self._open[name]
        for number in range(self._logged[name] + 1, len(trial.evaluations) + 1):
            evaluation = trial.evaluations[number - 1]
            values = {f"dev/{key}": value for key, value in evaluation.scores.items()}
            values |= {f"loss/{key}": value for key, value in evaluation.losses.items()}
            run.log(values | {"train_step": evaluation.step}, step=number, commit=True)
            self._logged[name] = number
        if has_ended:
            run.summary.update(_result(trial))
            self._open.pop(name).finish(exit_code=int(trial.state == "failed"))
            self._mark(name, trial.state)

    def _leaderboard(self, record: Record) -> None:
        keys = list(dict.fromkeys(key for trial in record.trials for key in _config(trial)))
        rows = [
            [trial.state, trial.score, *(str(_config(trial).get(key, "")) for key in keys)]
            for trial in by_standing(record)
        ]
        summary: Json = {
            "result": headline(record),
            "best_trial": record.best and record.best.trial,
        }
        if record.confirmation:
            summary["confirmation"] = record.confirmation.model_dump(mode="json")
        version = fingerprint([rows, summary])
        if self._done.get("leaderboard") != version:
            run = self._start(
                record, "leaderboard", "summary", {"task": record.task, "metric": record.metric}
            )
            run.log({"leaderboard": wandb.Table(columns=["state", "score", *keys], data=rows)})
            run.summary.update(summary)
            run.finish()
            self._mark("leaderboard", version)

    def catch_up(self, record: Record) -> None:
        for trial in record.trials:
            self._trial(record, trial)
        if record.state in ("finished", "failed"):
            self._leaderboard(record)


def _start_again_offline(path: str, project: str, entity: str) -> NoReturn:
    """wandb's service keeps the ids of the online runs, and will not end until they are sent."""
    os.environ.pop("WANDB_SERVICE", None)
    os.execv(
        sys.executable,
        [sys.executable, "-P", "-m", __spec__.name, path, "offline", project, entity],
    )


def main(path: str, mode: str, project: str, entity: str) -> None:
    folder = SweepFolder(Path(path))
    home = folder.path / "wandb"
    home.mkdir(exist_ok=True)
    # All of wandb's files stay in the sweep's folder, so that it can be synced after a move.
    os.environ |= {
        "WANDB_MODE": mode,
        "WANDB_DATA_DIR": str(home),
        "WANDB_CACHE_DIR": str(home / "cache"),
    }
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    closed = threading.Event()

    def wait_for_driver() -> None:
        sys.stdin.read()
        closed.set()
        threading.Event().wait(_LAST_CHANCE_SECONDS)
        os._exit(1)

    threading.Thread(target=wait_for_driver, daemon=True).start()
    with FileLock(home / ".lock"):  # a killed run's mirror may still be finishing
        mirror = Mirror(folder.path, mode, project, entity or None)
        while True:
            is_last = closed.is_set()
            try:
                mirror.catch_up(folder.read())
            except wandb.Error as error:
                if mode != "online":
                    raise
                cause = str(error).splitlines()[0]
                print(
                    f"wandb cannot be reached, so it goes on offline ({cause}). {{sync}}",
                    flush=True,
                )
                _start_again_offline(path, project, entity)
            if is_last:
                break
            closed.wait(_POLL_SECONDS)
        wandb.teardown()
    os._exit(0)  # the reading thread would otherwise hold standard input at shutdown


if __name__ == "__main__":
    main(*sys.argv[1:])
