"""Hands out the jobs that are ready, and takes in their events. It knows no stage, and no Ray."""

import math
from collections import Counter
from dataclasses import replace

from dialsweep.messages.errors import Interrupted, Stalled
from dialsweep.record.ledger import Ledger
from dialsweep.stages.job import Assignment, Job
from dialsweep.sweep.execution.contract import Event, Failure
from dialsweep.sweep.monitor.reporter import Reporter
from dialsweep.sweep.resources.capacity import Capacity, more_gpu
from dialsweep.sweep.resources.store import Store
from dialsweep.sweep.scheduler.job_queue import JobQueue
from dialsweep.sweep.scheduler.plan import entry_of

MOST_SETBACKS = 3
"""A job fails once this many attempts in a row have ended without lasting progress."""
MOST_NODE_LOSSES = 10
"""Losing a node is seldom the job's fault, so it counts for less."""


class Scheduler:
    """Decides which job runs next, and what each event of a job does to the record.

    An executor calls it, from one thread. It guarantees that a job starts only when its needs are
    complete and whole, that no finished job is run again unless its files are lost, and that every
    job ends. One rule covers the failures of all stages:

    - A fault of the job itself, such as a loss that diverges, fails it at once.
    - A fault from outside, such as a lack of memory, an unreadable file or a dead worker, is a
      setback. The job goes on from its checkpoint, and fails after `MOST_SETBACKS` in a row.
    - A fault of the sweep's storage fails no job. It stops the sweep, which can then resume.
    - A job fails when one that it needs has failed.
    """

    def __init__(
        self, queue: JobQueue, ledger: Ledger, store: Store, capacity: Capacity, reporter: Reporter
    ) -> None:
        self.store = store
        self._queue = queue
        self._ledger = ledger
        self._capacity = capacity
        self._reporter = reporter
        self._active: dict[str, Job] = {}
        self._most_active = math.inf
        self._must_wait = False
        self._gpu_shares: dict[str, float] = {}
        self._setbacks: Counter[tuple[str, bool]] = Counter()
        self._furthest: Counter[str] = Counter()
        """The latest step from which each job is known to be able to go on."""
        self._just_started: set[str] = set()

    @property
    def is_idle(self) -> bool:
        return not self._active

    def next_job(self) -> Assignment | None:
        """None means that nothing can start until some job ends, or that all is done."""
        slots = self._capacity.slots
        while not self._must_wait and len(self._active) < min(slots, self._most_active):
            before = self._ledger.record
            for goal in self._queue.candidates(self._ledger, slots):
                if job := self._ready(goal):
                    return self._start(job)
            # A job that ended here, without a worker, may have opened the next phase.
            self._must_wait = self._ledger.record is before
            if self._ledger.record.search_closed != before.search_closed:
                self._reporter.search_closed(self._ledger.record)
        return None

    def _ready(self, job: Job) -> Job | None:
        """The job, or one that it needs, if that can start now."""
        ledger = self._ledger
        if job.name in self._active:
            return None
        if job.name not in ledger.record.entries:
            ledger.added(entry_of(job))
        entry = ledger.record.entries[job.name]
        if entry.state != "complete" and (output := self.store.find(job)) is not None:
            ledger.finished(job.name, output, found=entry.threads is None)
            self._reporter.found(job)
        if ledger.record.entries[job.name].state != "running" or not self._restore_needs(job):
            return None
        for key, need in job.needs.items():
            if ready := self._ready(need):
                return ready
            if (entry := ledger.record.entries[need.name]).state == "failed":
                self._fail(job, f"{key}: {entry.error}", can_retry=entry.can_retry)
                return None
        entries = ledger.record.entries
        return job if all(entries[n.name].state == "complete" for n in job.needs.values()) else None

    def _restore_needs(self, job: Job) -> bool:
        """Needs whose files are gone are done again. Returns whether the job still goes on."""
        entries = self._ledger.record.entries
        known = (entries[need.name] for need in job.needs.values() if need.name in entries)
        lost = [e for e in known if e.state == "complete" and not self.store.can_use(e)]
        for entry in lost:
            self._ledger.lost(entry.name)
        return not lost or self._survives(job, f"the files of {lost[0].title} keep vanishing")

    def _start(self, job: Job) -> Assignment:
        given = replace(self._capacity, gpu=self._gpu_shares.get(job.name, self._capacity.gpu))
        threads = job.config.threads or given.cpu
        needs = {key: need.name for key, need in job.needs.items()}
        self._ledger.started(job.name, needs, threads, job.prepared.base.tokenizer.name)
        self._active[job.name] = job
        self._just_started.add(job.name)
        self._reporter.started(self._ledger.record, job)
        return self.store.assign(self._ledger, job, threads, given)

    def on_event(self, name: str, event: Event) -> bool:
        """Returns whether the job goes on."""
        job, ledger = self._active[name], self._ledger
        known = len(ledger.record.entries[name].evaluations)
        if progress := event.progress:
            if name in self._just_started:  # its first report says where its checkpoint was
                self._just_started.remove(name)
                self._reached(name, progress.step)
            ledger.progressed(name, progress.step, progress.steps, progress.seconds)
        elif evaluated := event.evaluated:
            history = evaluated.evaluations
            self._reached(name, history[-1]["step"])
            scores, slots = [each["score"] for each in history], self._capacity.slots
            stop = self._queue.should_stop(ledger.record, job, scores, slots)
            ledger.evaluated(name, history, evaluated.weights, evaluated.labels, stop=stop)
        elif finished := event.finished:
            ledger.finished(name, finished.output, finished.files, finished.findings)
        self._reporter.heard(ledger.record, job, event, known)
        if event.failure:
            self.on_failure(name, event.failure)
        elif ledger.record.entries[name].state != "running":
            self._release(name)
            self._ended(job)
        return name in self._active

    def _reached(self, name: str, step: int) -> None:
        """Only a step that no earlier attempt kept is progress. A replayed one clears nothing."""
        if step > self._furthest[name]:
            self._furthest[name] = step
            del self._setbacks[name, False], self._setbacks[name, True]

    def on_failure(self, name: str, failure: Failure) -> None:
        """The job raised an error, or its worker died, or its node did."""
        if name not in self._active:
            return
        job, share = self._release(name), self._gpu_shares.get(name, self._capacity.gpu)
        if failure.kind == "storage":
            raise Stalled(f"{job.title} could not use the sweep's storage {failure.text}")
        if failure.kind == "job":
            self._fail(job, failure.text, can_retry=False)
        elif failure.kind in ("memory", "worker") and (larger := more_gpu(share)):
            self._gpu_shares[name] = larger
            self._reporter.retrying(job, f"{failure.text}, so it gets {larger:.2g} of a GPU")
        elif self._survives(job, failure.text, lost_node=failure.kind == "node"):
            self._reporter.retrying(job, failure.text)

    def on_low_memory(self) -> None:
        """Every job has been stopped. Fewer go on together, until the culprit is alone."""
        names = list(self._active)
        if len(names) == 1:
            text = "out of memory (Ray ended its worker, which was the only one)"
            self.on_failure(names[0], Failure("memory", text))
            if self._ledger.record.entries[names[0]].state == "failed":
                self._most_active = math.inf
        elif names:
            self._most_active = len(names) // 2
            self._reporter.crowded(len(names) // 2)
            for name in names:
                self._release(name)

    def _survives(self, job: Job, cause: str, *, lost_node: bool = False) -> bool:
        """Counts a setback, and fails the job if that was one too many."""
        self._setbacks[job.name, lost_node] += 1
        limit = MOST_NODE_LOSSES if lost_node else MOST_SETBACKS
        if self._setbacks[job.name, lost_node] < limit:
            return True
        # A trial that fails by itself is a finding of the search, so it stays failed.
        self._fail(job, f"{cause}, {limit} times without progress", can_retry=job.run is None)
        return False

    def _fail(self, job: Job, error: str, *, can_retry: bool) -> None:
        self._ledger.failed(job.name, error, can_retry=can_retry)
        self._ended(job)

    def _ended(self, job: Job) -> None:
        self.store.tidy(self._ledger)
        self._reporter.ended(self._ledger.record, job)

    def _release(self, name: str) -> Job:
        self._must_wait = False
        self._reporter.released(name)
        return self._active.pop(name)

    def tick(self) -> None:
        """The executor calls this often, whether or not anything has happened."""
        record, slots = self._ledger.record, self._capacity.slots
        if self._queue.is_overdue(record):
            raise Interrupted("The time given by --hours is up.", status=3)
        self._reporter.tick(record, lambda: self._queue.seconds_left(record, slots))
