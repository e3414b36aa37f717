"""Start, resume and extend: one path from a space and a folder to a finished record."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from dialsweep.config.space import Space
from dialsweep.errors import Interrupted, SweepFailed
from dialsweep.progress import say
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Record
from dialsweep.report.words import trial_counts
from dialsweep.sweep.agenda import Agenda
from dialsweep.sweep.briefing import brief
from dialsweep.sweep.capacity import Planner
from dialsweep.sweep.dispatch import Dispatch
from dialsweep.sweep.display import Display
from dialsweep.sweep.driver import Driver
from dialsweep.sweep.ledger import Ledger
from dialsweep.sweep.machine import cluster_address
from dialsweep.sweep.nodes import await_workers, check_storage, possible_nodes
from dialsweep.sweep.opening import open_record
from dialsweep.sweep.runtime import ray_session
from dialsweep.sweep.setup import Setup
from dialsweep.sweep.tracking import tracking

_CLEAN_UP_SECONDS = 10


@contextmanager
def _interruptible() -> Iterator[None]:
    """A signal stops the sweep at once: every snapshot is a state that can resume."""
    received: list[tuple[float, Interrupted]] = []

    def stop(number: int, _frame: Any) -> None:
        if not received or time.monotonic() > received[-1][0] + _CLEAN_UP_SECONDS:
            received.append((time.monotonic(), Interrupted("Interrupted.", status=128 + number)))
            raise received[-1][1]

    is_main = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM] if is_main else []
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    except BaseException:
        if received:  # Ray replaces an error that is raised while it waits
            raise received[-1][1] from None
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _work(
    setup: Setup, ledger: Ledger, agenda: Agenda, dispatch: Dispatch, display: Display
) -> None:
    with display.showing(), ray_session(), _interruptible():  # Ray sets its own SIGTERM handler
        from dialsweep.sweep.tuning import tune_all

        await_workers()
        check_storage(dispatch.witness)
        planner = Planner.of(setup, possible_nodes(), elastic=cluster_address() is not None)
        shards = [each for _, prepared in setup.variants for each in prepared.shards.values()]
        tune_all(Driver(setup, ledger, agenda, dispatch, planner, display), shards)


def run_sweep(
    space: Space, folder: SweepFolder, hours: float | None = None, display: Display | None = None
) -> Record:
    deadline = None if hours is None else time.monotonic() + 3600 * hours
    setup = Setup(space)
    with folder.lock(), _interruptible():
        record = open_record(setup, folder)
        brief(setup)
        if record.trials:
            say(f"Resuming {folder.shown}, at {trial_counts(record)}.")
        display, dispatch = display or Display(), Dispatch(setup, folder, record)
        ledger, agenda = Ledger(setup, folder, record, display), Agenda(setup, record, deadline)
        record.state = "running"
        ledger.tidy()
        dispatch.stage()
        with tracking(folder, setup.settings.wandb):
            try:
                if agenda.has_work():
                    _work(setup, ledger, agenda, dispatch, display)
                ledger.close()
            except BaseException:
                # From the snapshot: the record in memory may be halfway through a change.
                with suppress(OSError):
                    folder.mark_interrupted()
                raise
    if not record.ranked():
        causes = "\n".join(
            f"  trial {trial.trial}: {trial.error}" for trial in record.trials[:5] if trial.error
        )
        raise SweepFailed(f"No trial finished.\n{causes}")
    return record
