"""The head's side. The sweep runs detached and writes to files, which any client may follow."""

import fcntl
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from dialsweep.cluster.protocol import MARK, VERSION, Message, Request
from dialsweep.messages.errors import DialsweepError, InputError, Interrupted
from dialsweep.messages.progress import say, warn, write_data
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record
from dialsweep.storage.files import describe_os_error, write_file
from dialsweep.storage.location import Location
from dialsweep.sweep.monitor.terminal import Active, Display

_EVENT = "- "
_POLL_SECONDS = 0.5
_FEED_SECONDS = 1.5
_STOP_SECONDS = 30


class _Files:
    """Beside the sweep's folder, not in it."""

    def __init__(self, request: Request) -> None:
        self.folder = SweepFolder(Path.home() / request.folder, warn)
        self.log, self.live, self.owner = (
            Path(f"{self.folder.path}.{ending}") for ending in ("log", "live.json", "pid")
        )

    def tell(self, message: Message) -> None:
        """The newest state of the sweep, and at last how it ended."""
        write_file(self.live, message.model_dump_json().encode())

    def claim(self) -> IO[str] | None:
        """None while the sweep runs. The lock lasts as long as some process has the file open."""
        self.owner.parent.mkdir(parents=True, exist_ok=True)
        file = self.owner.open("a")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        return file

    def is_running(self) -> bool:
        if file := self.claim():
            file.close()
        return file is None


class _Feed(Display):
    """Writes down what the live table needs."""

    def __init__(self, files: _Files) -> None:
        super().__init__()
        self._files = files

    def event(self, line: str) -> None:
        say(_EVENT + line)

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_draw

    def draw(self, record: Record, active: Active, left: float | None) -> None:
        self._next_draw = time.monotonic() + _FEED_SECONDS
        self._files.tell(Message(record=record, active=dict(active), seconds_left=left))


def _sweep(request: Request, folder: SweepFolder, display: Display) -> None:
    from dialsweep.config.stored import stored_space
    from dialsweep.sweep.resume import known_record
    from dialsweep.sweep.run import run_sweep

    space = stored_space(request.space or {}, folder.path, str(folder.path), import_plugins=True)
    known = known_record(space, folder)
    if request.sweep_id and request.sweep_id != (known and known.id):
        raise InputError(
            "Your folder holds a sweep that neither this head nor sweep.storage has, so it cannot "
            "go on here. Give --out a new folder."
        )
    run_sweep(space, folder, request.hours, display)


def _work(request: Request) -> None:
    files, ending = _Files(request), Message(status=0)
    try:
        _sweep(request, files.folder, _Feed(files))
    except (DialsweepError, Interrupted) as error:
        ending = Message(status=error.exit_status, error=str(error))
    except OSError as error:
        ending = Message(status=1, error=describe_os_error(error))
    files.tell(ending)


def _start(request: Request, files: _Files, claim: IO[str]) -> None:
    files.tell(Message())
    with claim, files.log.open("w") as log:
        sweep = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,  # it gets only Ray's own account of each lost node
            stderr=log,
            env=os.environ | request.environment,
            pass_fds=[claim.fileno()],
            start_new_session=True,
        )
        files.owner.write_text(str(sweep.pid))
        assert sweep.stdin
        with sweep.stdin:
            sweep.stdin.write(request.model_dump_json(exclude={"environment"}).encode())


def _record(files: _Files) -> Record | None:
    return files.folder.find() and files.folder.read()


def _follow(files: _Files) -> Iterator[Message]:
    shown, unread = None, ""
    with files.log.open(errors="replace") as log:
        while True:
            is_running = files.is_running()
            *lines, unread = (unread + log.read()).split("\n")
            for line in lines:
                yield Message(line=line.removeprefix(_EVENT), is_event=line.startswith(_EVENT))
            state = Message.model_validate_json(files.live.read_text())
            if not is_running:
                break
            if state.status is None and state != shown:
                yield (shown := state)
            time.sleep(_POLL_SECONDS)
    if state.status is None:
        state = Message(status=1, error="The sweep's process on the head was killed. Run it again.")
    yield state.model_copy(update={"record": _record(files)})


def _run(request: Request, files: _Files) -> Iterator[Message]:
    if claim := files.claim():
        _start(request, files, claim)
        yield Message(line="The sweep runs on the head. It goes on if this command ends.")
    else:
        yield Message(line="Attached to the running sweep. It keeps the settings it started with.")
    yield from _follow(files)


def _stop(files: _Files) -> None:
    if files.is_running():
        os.kill(int(files.owner.read_text()), signal.SIGTERM)
    deadline = time.monotonic() + _STOP_SECONDS
    while files.is_running() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def _storage_fault(storage: str) -> str | None:
    try:
        Location(storage).probe()
    except (OSError, ValueError) as error:  # pyarrow raises the second for an unknown scheme
        return (
            f"The head cannot use the storage {storage} ({error}). Nothing was sent. Create it, as "
            "docs/cluster.md says, or give another as sweep.storage."
        )
    return None


def _answer(request: Request) -> Iterator[Message]:
    files = _Files(request)
    if request.version != VERSION:
        yield Message(status=2, error="The head has another dialsweep. Run `ray up` again.")
    elif request.storage and (fault := _storage_fault(request.storage)):
        yield Message(status=2, error=fault)
    elif request.action == "run":
        yield from _run(request, files)
    else:
        if request.action == "stop":
            _stop(files)
        yield Message(status=0, record=_record(files))


def serve() -> None:
    for message in _answer(Request.model_validate_json(sys.stdin.readline())):
        write_data(f"{MARK}{message.model_dump_json()}\n")


if __name__ == "__main__":
    _work(Request.model_validate_json(sys.stdin.read()))
