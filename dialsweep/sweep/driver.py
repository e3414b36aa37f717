"""Hands out jobs and takes in their events. It knows nothing of Ray."""

import math
import time
from collections import Counter
from dataclasses import replace

from dialsweep.errors import Interrupted, Stalled
from dialsweep.record.model import Pretraining, Run
from dialsweep.report.words import counted, duration, run_settings
from dialsweep.sweep import forecast
from dialsweep.sweep.agenda import Agenda
from dialsweep.sweep.capacity import Capacity, Planner, more_gpu, trials_per_gpu
from dialsweep.sweep.disk import make_room
from dialsweep.sweep.dispatch import Dispatch
from dialsweep.sweep.display import Activity, Display, title
from dialsweep.sweep.jobs import Event, Job
from dialsweep.sweep.ledger import Ledger
from dialsweep.sweep.setup import Setup

MOST_DEATHS = 3  # of one job's workers, with no evaluation in between
FIRST_WAIT_NOTICE = 60.0


class Driver:
    def __init__(
        self,
        setup: Setup,
        ledger: Ledger,
        agenda: Agenda,
        dispatch: Dispatch,
        planner: Planner,
        display: Display,
    ) -> None:
        self._setup = setup
        self._ledger = ledger
        self._record = ledger.record
        self._agenda = agenda
        self._dispatch = dispatch
        self._planner = planner
        self._display = display
        self._capacity = planner.plan()
        self._to_measure = list(setup.space.largest()) if planner.needs_measuring else []
        self._per_gpu: list[int] = []
        self._active: dict[str, Activity] = {}
        self._jobs: dict[str, Job] = {}
        self._most_active = math.inf
        self._runs: dict[str, Run] = {}
        self._deaths: Counter[str] = Counter()
        self._gpu_shares: dict[str, float] = {}
        self._is_stuck = False
        self._wait_notice = FIRST_WAIT_NOTICE
        if not self._to_measure:
            self._announce()

    @property
    def is_idle(self) -> bool:
        return not self._active

    def _announce(self) -> None:
        given = self._capacity
        each = f"{given.gpu:.2g} of a GPU" if given.gpu else counted(given.cpu, "CPU thread")
        self._display.say(f"Running {given.slots} at a time, each on {each}.")

    def next_job(self) -> Job | None:
        if self._is_stuck or len(self._active) >= min(self._capacity.slots, self._most_active):
            return None
        job = self._next_measurement() if self._to_measure else self._next_training()
        if job is None:
            self._is_stuck = True  # until some job ends
        else:
            self._jobs[job.name] = job
            label = title(self._runs[job.name]) if job.kind == "finetune" else job.kind
            self._active[job.name] = Activity(
                f"pretraining {job.name[:6]}" if job.kind == "pretrain" else label
            )
        return job

    def _next_measurement(self) -> Job | None:
        if self._active:
            return None
        return self._dispatch.measuring(
            self._to_measure[0], "measure", replace(self._capacity, gpu=1)
        )

    def _given(self, name: str) -> Capacity:
        return replace(self._capacity, gpu=self._gpu_shares.get(name, self._capacity.gpu))

    def _next_training(self) -> Job | None:
        was_closed = self._agenda.closed
        for run in self._agenda.candidates(self._capacity.slots):
            if run.name not in self._active and (job := self._job_for(run)):
                break
        else:
            job = None
        if self._agenda.closed and not was_closed:
            self._display.say(f"No more trials are drawn: {self._agenda.closed}.")
        if job is None and not self._active and self._agenda.has_work():
            return self._next_training()  # what ended here, without a job, opened the next stage
        return job

    def _job_for(self, run: Run) -> Job | None:
        """The run's own job or, first, its pretraining's. None while it waits for that."""
        record = self._record
        if run.stage != "search" and run not in record.reruns:
            record.reruns.append(run)
        # The key changes with the objectives' source.
        run.pretraining = key = self._setup.prepare(self._setup.config(run)).pretraining
        if key in self._active:
            return None
        if key:
            pretraining = record.pretrainings.setdefault(key, Pretraining())
            if pretraining.error:
                self._ledger.end(run, "failed", f"pretraining: {pretraining.error}")
                return None
            seconds = self._dispatch.encoder(key).seconds()
            if seconds is None:
                return self._pretraining_job(run, key)
            self._pretrained(key, seconds)
        run.threads = run.threads or self._setup.space.default.threads or self._capacity.cpu
        job = self._dispatch.finetuning(run, self._given(run.name))
        self._runs[run.name] = run
        self._ledger.publish()
        verb = "resumed" if run.evaluations else "started"
        self._display.event(f"{title(run)} {verb}: {run_settings(run) or 'the defaults'}")
        return job

    def _pretraining_job(self, run: Run, key: str) -> Job:
        settings = self._setup.settings
        limit = self._setup.disk.encoders_under(settings.max_disk_gb, self._capacity.slots)
        starting = {key, *(name for name in self._active if name in self._record.pretrainings)}
        make_room(self._record, settings.storage, limit, starting)
        self._record.pretrainings[key].under_way = True
        self._ledger.publish()
        self._display.event(f"pretraining {key[:6]} started, for {title(run)}")
        return self._dispatch.pretraining(run, key, self._given(key))

    def _pretrained(self, key: str, seconds: float) -> None:
        pretraining = self._record.pretrainings[key]
        pretraining.seconds = seconds
        if pretraining.under_way:
            pretraining.times, pretraining.under_way = pretraining.times + 1, False
            self._ledger.publish()
            self._display.event(f"pretraining {key[:6]} complete: {duration(seconds)}")

    def on_event(self, job: Job, event: Event) -> bool:
        """Returns whether the job goes on."""
        activity, run = self._active[job.name], self._runs.get(job.name)
        activity.has_worker = True
        goes_on = not event.is_last
        if event.notice:
            self._display.warn(event.notice.text)
        elif progress := event.progress:
            activity.share = progress.step / progress.steps
            if run:
                run.step, run.steps, run.seconds = progress.step, progress.steps, progress.seconds
        elif event.evaluated and run:
            del self._deaths[job.name]
            goes_on = self._ledger.evaluated(run, event.evaluated)
            activity.share = run.step / run.steps
        elif event.error:
            self._failed(job, event)
        elif event.finished is not None:
            self._finished(job, event)
        if not goes_on:
            self._release(job)
        return goes_on

    def _release(self, job: Job) -> None:
        del self._active[job.name], self._jobs[job.name]
        self._is_stuck = False

    def _finished(self, job: Job, event: Event) -> None:
        result = event.finished or {}
        if job.kind == "finetune":
            self._ledger.finished(self._runs[job.name], result)
        elif job.kind == "pretrain":
            self._pretrained(job.name, result["seconds"])
        else:
            if not result["gpu_memory"]:
                self._display.warn(
                    "Ray has a GPU that torch cannot use. Install torch's CUDA build."
                )
            self._measured(trials_per_gpu(*result["gpu_memory"]) if result["gpu_memory"] else 1)

    def _measured(self, per_gpu: int) -> None:
        self._per_gpu.append(per_gpu)
        del self._to_measure[0]
        if not self._to_measure:
            self._capacity = self._planner.plan(min(self._per_gpu))
            self._announce()

    def _failed(self, job: Job, event: Event) -> None:
        label = self._active[job.name].label
        if event.fault == "storage":
            raise Stalled(
                f"{label} could not use the sweep's storage {event.error}\nCheck the free space. "
                "With more than one node, sweep.storage must be a folder or bucket that all see."
            )
        if event.fault == "memory" and (share := more_gpu(job.gpu)):
            self._gpu_shares[job.name] = share
            self._display.warn(
                f"{label} ran out of memory, and is tried again on {share:.2g} of a GPU."
            )
        elif job.kind == "finetune":
            self._ledger.end(self._runs[job.name], "failed", event.error)
        elif job.kind == "pretrain":
            self._record.pretrainings[job.name].error = event.error
            self._dispatch.encoder(job.name).checkpoint.delete()
        else:
            self._display.warn(f"The space's largest config failed on a whole GPU: {event.error}")
            self._measured(1)

    def on_lost(self, job: Job, cause: str) -> None:
        """The job's worker died, or its node did."""
        if job.name not in self._active:
            return
        self._deaths[job.name] += "node" not in cause.lower() or "memory" in cause.lower()
        if self._deaths[job.name] >= MOST_DEATHS:
            error = f"its worker died {MOST_DEATHS} times, most likely out of memory"
            self._failed(job, Event(error=error, fault="memory"))
        else:
            self._display.warn(
                f"{self._active[job.name].label} lost its worker, and goes on from its checkpoint."
            )
        self._release(job)

    def on_low_memory(self) -> None:
        """Every job has been stopped. Fewer go on together, until the culprit is alone."""
        jobs = list(self._jobs.values())
        if len(jobs) == 1:
            error = "out of memory (Ray ended its worker, which was the only one)"
            self._failed(jobs[0], Event(error=error, fault="memory"))
            self._most_active = math.inf
        else:
            self._most_active = max(1, len(jobs) // 2)
            self._display.warn(f"Memory ran low. The jobs go on, {self._most_active} at a time.")
        for job in jobs:
            self._release(job)

    def tick(self) -> None:
        if self._agenda.is_overdue():
            raise Interrupted("The time given by --hours is up.", status=3)
        waits = [
            time.monotonic() - each.since for each in self._active.values() if not each.has_worker
        ]
        if waits and max(waits) > self._wait_notice:
            self._wait_notice *= 3
            self._display.warn(
                f"{counted(len(waits), 'job')} without a worker after {duration(max(waits))}. "
                "A cloud takes some minutes to set one up. If none comes, the usual cause is a GPU "
                "quota of zero, or no spot capacity: see `ray status` and `ray monitor`."
            )
        if self._display.is_due():
            seeds = self._setup.settings.confirm.seeds
            left = forecast.seconds_left(self._record, seeds, self._capacity.slots)
            self._display.draw(self._record, self._active, left)
