"""`train` and `pretrain`: one config through a sweep's own stages, in this process."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from dialsweep.config.schema import Config
from dialsweep.config.space import Space
from dialsweep.core.dialogue import Json
from dialsweep.data.prepared import Prepared, Preparer
from dialsweep.encoder.loading import load_transformer, quiet
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import meter, say, warn
from dialsweep.models.card import model_card
from dialsweep.models.packaging import check_destination, write_model
from dialsweep.models.saving import save_encoder
from dialsweep.record.ledger import Ledger
from dialsweep.record.model import Entry, Record
from dialsweep.report import words
from dialsweep.stages.finetune import FINETUNE
from dialsweep.stages.job import Job, StageContext
from dialsweep.stages.pretrain import PRETRAIN
from dialsweep.stages.refit import REFIT
from dialsweep.stages.stage import jobs_at
from dialsweep.storage.location import Location
from dialsweep.storage.replacing import recover, replacing, scratch_folder
from dialsweep.sweep.execution.contract import Event
from dialsweep.sweep.execution.local import LocalExecutor
from dialsweep.sweep.monitor.reporter import Reporter
from dialsweep.sweep.monitor.terminal import Display
from dialsweep.sweep.preflight.checks import config_warnings
from dialsweep.sweep.resources.capacity import Capacity
from dialsweep.sweep.resources.store import Store
from dialsweep.sweep.scheduler.job_queue import JobQueue
from dialsweep.sweep.scheduler.scheduler import Scheduler
from dialsweep.training.finetuning import load_model
from dialsweep.training.hardware import torch_resources
from dialsweep.training.pretraining import StoredEncoder

_BAR = 1000


class _OneAtATime(Reporter):
    """Shows a progress bar for the job, and a line for each of its evaluations."""

    def __init__(self, bars: ExitStack) -> None:
        super().__init__(Display())
        self._bars = bars

    def started(self, record: Record, job: Job) -> None:
        say(f"Starting {job.title}.")
        self._advance, self._shown = self._bars.enter_context(meter(job.title, _BAR)), 0

    def found(self, job: Job) -> None:
        say(f"Reusing {job.title}.")

    def heard(self, record: Record, job: Job, event: Event, known_evaluations: int) -> None:
        if event.progress:
            reached = _BAR * event.progress.step // event.progress.steps
            self._advance(reached - self._shown)
            self._shown = reached
        elif event.notice:
            warn(event.notice.text)
        elif event.evaluated and not words.is_refitted(record, entry := record.entries[job.name]):
            last = entry.evaluations[-1]
            losses = ", ".join(f"{name} {loss:.4f}" for name, loss in last.losses.items())
            say(f"{words.evaluation_line(record, entry)} ({losses})")

    def released(self, name: str) -> None:
        self._bars.close()

    def ended(self, record: Record, job: Job) -> None:
        """The caller reports the result."""


@contextmanager
def _done(config: Config, jobs: list[Job], parent: Path | None) -> Iterator[tuple[Record, Store]]:
    """Runs the jobs and all that they need. Their files last until the block ends."""
    resources = config.sweep.resources
    may_use_gpu = resources == "auto" or resources.gpu != 0
    rule = config.model_dump(include={"metric", "choose_by"})
    evaluations = jobs[0].prepared.sets.folds.count or config.evaluations
    ledger = Ledger(Record(**rule, refits=config.is_refitted, evaluations=evaluations))
    with tempfile.TemporaryDirectory(dir=parent) as scratch, ExitStack() as bars:
        (driver_file := Location(scratch) / "driver").write(b"driver")
        store = Store(Location(scratch), config.sweep.storage, driver_file, resumable=False)
        given = Capacity(1, config.threads or torch.get_num_threads(), float(may_use_gpu))
        scheduler = Scheduler(JobQueue(jobs), ledger, store, given, _OneAtATime(bars))
        LocalExecutor(raise_errors=True).run(scheduler)
        yield ledger.record, store


def _model_jobs(space: Space, prepare: Callable[[Config], Prepared]) -> list[Job]:
    """The students that a config lists. Without any, or for a space, it is the model itself."""
    config, context = space.default, StageContext(space.default, prepare)
    if space.is_searched or not config.distill.enabled:
        plain = FINETUNE.job(config, prepare(config), "training")
        return [REFIT.job(context) if config.is_refitted else plain]
    baselines = {
        j.settings["name"]: j for j in jobs_at("at_start", context) if j.role == "baseline"
    }
    later = jobs_at("after_choice", replace(context, baselines=baselines))
    return [job for job in later if job.role == "model" and job.stage != REFIT.name]


def _score(record: Record, entry: Entry) -> tuple[float | None, str]:
    """The score of a config on turns that it had not learnt, and that score in words."""
    if not record.refits:
        return entry.score, words.score_words(record, entry)
    if (score := entry.output.get("scores", {}).get(record.metric)) is None:
        return None, words.score_words(record, entry) or words.NO_SCORE
    name = f"{record.criterion.name} {words.percent(score)}"
    return score, f"{name} for this config, before its model learnt every label"


def train_config(space: Space, out: Path) -> Json:
    """Writes `out/model`, and returns its scores."""
    check_destination(out)
    preparer = Preparer()
    jobs = _model_jobs(space, lambda config: preparer(config, config.data))
    for warning in dict.fromkeys(w for j in jobs for w in config_warnings(j.config, j.prepared)):
        warn(warning)
    with (
        scratch_folder(out, "train") as scratch,
        _done(space.default, jobs, scratch) as (record, store),
    ):
        job = record.criterion.ranked(jobs, lambda j: record.entries[j.name].score or 0.0)[0]
        entry = record.entries[job.name]
        config = job.config.model_copy(update={"threads": entry.threads})
        model = load_model(store.folder(entry) / str(entry.weights))
        score, summary = _score(record, entry)
        scores = entry.output.get("scores", entry.best_evaluation.scores)
        card = model_card(config, summary, scores, getattr(entry, "findings", ()))
        with torch_resources(entry.threads):
            write_model(
                model, job.prepared.base.tokenizer, config, card, out, sets=job.prepared.sets
            )
    return {
        "model": str(out / "model"),
        "metric": config.metric,
        "choose_by": config.choose_by,
        "score": score,
        "scores": [score] * (score is not None) if record.refits else entry.scores,
        "agreement": entry.output.get("agreement"),
        "summary": summary,
        "seconds": entry.seconds,
        "held_out": not (config.data.dev or config.wanted_folds),
    }


def pretrain_config(config: Config, out: Path) -> None:
    recover(out)
    if out.is_file() or (out.exists() and any(out.iterdir())):
        raise InputError(f"{out} is not empty. Give --out a new folder.")
    job = PRETRAIN.job(config, prepared := Preparer()(config, config.data, labeled=False))
    with (
        replacing(out) as partial,
        _done(config, [job], None) as (record, store),
        torch.random.fork_rng(devices=[]),
        quiet(),
    ):
        transformer = load_transformer(prepared.base.folder, config.model, prepared.base.vocabulary)
        StoredEncoder(store.folder(record.entries[job.name])).load_into(transformer)
        save_encoder(transformer, prepared.base.tokenizer, partial)
