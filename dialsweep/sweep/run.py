"""Start, resume and extend: one path from a space and a folder to a finished record."""

import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from dialsweep.config.space import Space
from dialsweep.data.sharding import Chunk, Encode, Encoded, encoding_with
from dialsweep.messages.errors import Interrupted, SweepFailed, is_full_disk
from dialsweep.messages.progress import say
from dialsweep.record.folder import SNAPSHOT, SweepFolder
from dialsweep.record.ledger import Ledger
from dialsweep.record.model import Record
from dialsweep.report.words import trial_counts
from dialsweep.search.sampler import write_journal
from dialsweep.search.verdicts import verdicts
from dialsweep.sweep.execution.executor import Executor
from dialsweep.sweep.execution.ray.nodes import await_workers
from dialsweep.sweep.execution.ray.session import ray_session
from dialsweep.sweep.execution.ray.tokenizing import encode_on_workers
from dialsweep.sweep.inherit import check_source, inherit
from dialsweep.sweep.monitor.reporter import Reporter
from dialsweep.sweep.monitor.terminal import Display
from dialsweep.sweep.monitor.wandb.tracking import tracking
from dialsweep.sweep.preflight.checks import brief
from dialsweep.sweep.resources.clusters import ClusterFile, check_folder_lasts, with_cluster_storage
from dialsweep.sweep.resources.disk import DiskPlan
from dialsweep.sweep.resources.machine import cluster_address, has_callers_ray
from dialsweep.sweep.resources.sharing import share_out
from dialsweep.sweep.resources.store import Store
from dialsweep.sweep.resume import known_record, open_record, with_assumed
from dialsweep.sweep.scheduler.job_queue import SweepQueue
from dialsweep.sweep.scheduler.plan import with_needs
from dialsweep.sweep.scheduler.scheduler import Scheduler
from dialsweep.sweep.setup import Setup

_CLEAN_UP_SECONDS = 10
_JOURNAL_SECONDS = 30


@contextmanager
def _interruptible() -> Iterator[None]:
    """A signal stops the sweep at once, since every saved record is a state that can resume."""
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


@contextmanager
def open_executor() -> Iterator[Executor]:
    """Starts or joins Ray."""
    with ray_session(), _interruptible():  # Ray sets its own SIGTERM handler
        from dialsweep.sweep.execution.ray.executor import RayExecutor

        yield RayExecutor()


def _set_up(space: Space, deadline: float | None) -> tuple[Setup, float | None]:
    """Reads and tokenizes the data. A cluster's workers do that best while no trial holds them.

    It also returns the deadline, which is later by the time that those workers took to boot.
    """

    def on_workers(encode: Encode, chunks: Iterable[Chunk]) -> Iterator[Encoded]:
        nonlocal deadline
        session.enter_context(ray_session())
        waited = await_workers(space.sweep)
        deadline = deadline and deadline + waited
        for encoded in encode_on_workers(encode, chunks):
            if deadline and time.monotonic() > deadline:
                raise Interrupted("The time given by --hours is up.", status=3)
            yield encoded

    if not cluster_address() and not has_callers_ray():
        return Setup(space), deadline
    with _interruptible(), ExitStack() as session, encoding_with(on_workers):
        return Setup(space), deadline


def _ledger(record: Record, folder: SweepFolder) -> Ledger:
    """Each saved record is also written as an Optuna journal, though not too often."""
    journal_due = 0.0

    def save(record: Record) -> None:
        nonlocal journal_due
        folder.publish(record)
        if time.monotonic() >= journal_due or record.state in ("finished", "failed"):
            write_journal(record, folder.path)
            journal_due = time.monotonic() + _JOURNAL_SECONDS

    return Ledger(record, save)


def _open_store(setup: Setup, folder: SweepFolder, ledger: Ledger, display: Display) -> Store:
    home = folder.home(ledger.record)
    store = Store(home, setup.settings.storage, home / SNAPSHOT)
    store.teachers = setup.teachers
    store.share(prepared.base for _, prepared in setup.variants)
    for entry in ledger.record.entries.values():
        if entry.state == "complete" and not store.is_whole(entry):
            place = store.folder(entry)
            display.warn(
                f"A file in {place} is missing or damaged, so {entry.title} is done again."
            )
            ledger.lost(entry.name)
    store.tidy(ledger)
    return store


def _close(setup: Setup, queue: SweepQueue, ledger: Ledger, store: Store) -> None:
    """Drops the students and scores of an earlier winner, and gives the verdicts."""
    current = with_needs(job for phase in queue.plan.phases(ledger.record) for job in phase.jobs)
    stale = [
        each.name
        for each in ledger.record.results
        if each.state == "running" or not (each.shared or each.name in current)
    ]
    store.tidy(ledger, stale)
    ledger.closed(*verdicts(ledger.record, setup.space.default, setup.folds, store.folder))


def run_sweep(
    space: Space,
    folder: SweepFolder,
    hours: float | None = None,
    display: Display | None = None,
    start_from: SweepFolder | None = None,
) -> Record:
    """Runs the sweep in `folder` to its end, or raises `Interrupted` at a state that can resume."""
    deadline = None if hours is None else time.monotonic() + 3600 * hours
    check_folder_lasts(folder)
    space = with_cluster_storage(space, ClusterFile.on_head(), folder)
    known = known_record(space, folder)
    if start_from:
        check_source(known, folder, start_from)
    (setup, deadline), display = _set_up(with_assumed(space, known), deadline), display or Display()
    disk = DiskPlan.of(setup)
    disk.most_slots()
    with folder.lock(), _interruptible():
        record = open_record(setup, folder)
        brief(setup)
        if record.trials:
            say(f"Resuming {folder.shown}, at {trial_counts(record)}.")
        elif start_from:
            record = inherit(record, setup, folder, start_from)
        queue, ledger = SweepQueue(setup, record, deadline), _ledger(record, folder)
        ledger.opened()
        store = _open_store(setup, folder, ledger, display)
        with tracking(folder, setup.settings.wandb):
            try:
                if queue.has_work(ledger.record):
                    with display.showing(), open_executor() as executor:
                        if executor.on_cluster and (waited := await_workers(setup.settings)):
                            # Both start their clocks anew, so the wait counts for neither.
                            queue = SweepQueue(setup, record, deadline and deadline + waited)
                            ledger = _ledger(ledger.record, folder)
                        capacity = share_out(setup, disk, executor, store, display)
                        store.most_shared = disk.most_encoders(capacity.slots)
                        reporter = Reporter(display, on_cluster=executor.on_cluster)
                        executor.run(Scheduler(queue, ledger, store, capacity, reporter))
                _close(setup, queue, ledger, store)
            except BaseException as error:
                if is_full_disk(error):
                    error.add_note("Free some space, and the same command resumes the sweep.")
                with suppress(OSError):
                    ledger.interrupted()
                raise
    if not (record := ledger.record).ranked():
        failed = [trial for trial in record.trials[:5] if trial.error]
        causes = "\n".join(f"  trial {trial.trial}: {trial.error}" for trial in failed)
        raise SweepFailed(f"No trial finished.\n{causes}")
    return record
