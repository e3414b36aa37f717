"""Writes what happens to runs into the record, and says it."""

import json
import time

from dialsweep.dialogue import Json
from dialsweep.record import confirmation
from dialsweep.record.folder import SweepFolder
from dialsweep.record.model import Evaluation, Record, Run, RunState
from dialsweep.record.stopping import Asha
from dialsweep.record.study import write_journal
from dialsweep.report.words import dev_score, duration
from dialsweep.scoring import Tally
from dialsweep.sweep.disk import release_models, sweep_up
from dialsweep.sweep.display import Display, title
from dialsweep.sweep.jobs import TALLIES
from dialsweep.sweep.setup import Setup
from dialsweep.training.finetuning import Evaluated

_JOURNAL_SECONDS = 30


class Ledger:
    def __init__(self, setup: Setup, folder: SweepFolder, record: Record, display: Display) -> None:
        self.record = record
        self._setup = setup
        self._folder = folder
        self._display = display
        self._clock = self._journal_due = time.monotonic()
        self._asha = Asha(record.rungs, setup.settings.stopping.reduction)
        for trial in record.trials:
            self._asha.should_stop(trial.trial, trial.scores)
        for run in record.reruns:
            if run.stage == "verdict" and run.state == "complete" and not self._tallies(run):
                file = folder.run_folder(record, run) / TALLIES
                display.warn(f"{file} is missing or damaged, so that run is done again.")
                run.state, run.evaluations = "running", []

    def publish(self) -> None:
        now = time.monotonic()
        self.record.seconds += now - self._clock
        self._clock = now
        self._folder.publish(self.record)

    def tidy(self) -> None:
        """A file goes only after the snapshot that lets go of it."""
        release_models(self.record)
        self.publish()
        sweep_up(self._folder, self.record)
        if time.monotonic() >= self._journal_due or self.record.state != "running":
            write_journal(self.record, self._folder.path)
            self._journal_due = time.monotonic() + _JOURNAL_SECONDS

    def evaluated(self, run: Run, event: Evaluated) -> bool:
        """Returns whether the run goes on."""
        known, run.weights, run.labels = len(run.evaluations), event.weights, event.labels
        # A run that lost its checkpoint repeats evaluations. Its later ones stand meanwhile.
        run.evaluations[: len(event.evaluations)] = [
            Evaluation(**each) for each in event.evaluations
        ]
        last = event.evaluations[-1]
        run.step, run.seconds = last["step"], last["seconds"]
        if run.stage == "search" and self._asha.should_stop(run.trial, run.scores):
            self.end(run, "pruned")
            return False
        self.publish()
        if len(run.evaluations) > known and run.stage == "search":
            score = dev_score(self.record.metric, last["score"])
            self._display.event(f"{title(run)} evaluation {len(run.evaluations)}: {score}")
        return True

    def finished(self, run: Run, tests: Json) -> None:
        run.tests = tests
        self.end(run, "complete")

    def end(self, run: Run, state: RunState, error: str | None = None) -> None:
        run.state, run.error = state, error
        self.tidy()
        score = f"{dev_score(self.record.metric, run.score)}, {duration(run.seconds)}"
        if error:
            self._display.warn(f"{title(run)} failed: {error}")
        else:
            self._display.event(
                f"{title(run)} {'stopped early' if state == 'pruned' else state}: {score}"
            )

    def _tallies(self, run: Run) -> dict[str, Tally]:
        try:
            sets = json.loads((self._folder.run_folder(self.record, run) / TALLIES).read())["sets"]
        except (FileNotFoundError, ValueError):
            return {}
        return {name: Tally.from_json(each) for name, each in sets.items()}

    def close(self) -> None:
        """Once there is nothing left to run."""
        record, config = self.record, self._setup.space.default
        record.confirmation = None
        if record.finalists and record.ranked():
            seeds, sets = config.sweep.confirm.seeds, list(config.data.test)
            record.confirmation = confirmation.conclude(
                record, seeds, config.metric, sets, self._tallies
            )
        record.state = "finished" if record.ranked() else "failed"
        self.tidy()
