"""The few choices in which the sweeps that `init` might write differ."""

import math
from dataclasses import dataclass
from typing import Literal

from dialsweep.stages.costs.machine import Machine
from dialsweep.starter.encoders import KnownEncoder, Lineup
from dialsweep.starter.facts import Facts

Part = Literal["DAL", "MLM", "pretraining"]
"""A part of the papers' space that is only searched if the data and the time allow it."""

BATCH_SIZE = 16
MIN_EPOCH_STEPS = 50
FOLDS = 4
_LEAST_STEPS = 300
_OLD_DOMAIN_STEPS = {"dialogues": 400, "utterances": 800, "slots": 200}
_ADAPT_STEPS = 120
_TARGET_PASSES = 2
_LONG_RUN_STEPS = 3000


@dataclass(frozen=True)
class Design:
    """One sweep that `init` might write. Its properties give the lengths of the runs."""

    facts: Facts
    machine: Machine
    lineup: Lineup
    hours: float
    scale: float = 1
    """Shortens the runs, but never below the length that a model needs in order to work."""
    trials: int = 1
    """How many are expected to fit. The sweep itself draws trials until its time is spent."""
    folds: int = 0
    has_masks: bool = True
    """Whether the defaults may have MTL, which doubles the time of a step."""
    averaged_runs: int = 1
    students: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()
    pretraining_steps: int = 1
    confirm: tuple[int, int] | None = None
    """The finalists and the seeds."""

    @property
    def encoder(self) -> KnownEncoder:
        return self.lineup.main

    @property
    def workers(self) -> int:
        """How many trials `run` will train at once."""
        most = max(2, self.trials // 2) if self.trials > 1 else 1
        return self.machine.gpus or min(self.machine.cores, most)

    @property
    def starts_ahead(self) -> bool:
        """Whether a probe alone learns the labels, so that fine-tuning only has to refine them."""
        return self.facts.suits_a_probe and not self.encoder.is_masked_lm

    @property
    def pass_steps(self) -> int:
        return math.ceil(self.facts.train.examples / BATCH_SIZE)

    def _step_range(self) -> tuple[float, float]:
        """The steps on `--data` without which a model is starved, and those that it could use."""
        facts, one_pass = self.facts, self.pass_steps
        # A softmax learns a turn's label faster than sigmoids do, and faster than a span's tags.
        by_labels = facts.labels * (30 if facts.is_single and not facts.span_labels else 50)
        needed = max(_LEAST_STEPS, min(by_labels, 12 * one_pass))
        if facts.target.examples or self.trains_upper_layers:
            kind = "dialogues" if facts.has_context else "utterances"
            usual = _OLD_DOMAIN_STEPS["slots" if facts.has_slots else kind]
            return usual, max(one_pass, needed / 2)
        passes = (3 if facts.has_context else 4) * one_pass
        if self.starts_ahead:
            return min(needed / 2, one_pass), max(_LEAST_STEPS, passes)
        if self.lineup.is_large:
            return max(needed, min(passes, _LONG_RUN_STEPS)), passes
        return max(_LEAST_STEPS, needed / 2), max(needed, passes)

    @property
    def steps(self) -> int:
        """The length of the run on `--data`, before it is rounded to whole epochs."""
        least, most = self._step_range()
        return math.ceil(self.encoder.pace * max(least, self.scale * most))

    @property
    def epoch_steps(self) -> int:
        """A run that is shorter than one pass trains on a sample of the set."""
        whole = max(self.pass_steps, MIN_EPOCH_STEPS)
        return self.steps if self.steps < 0.8 * whole else whole

    @property
    def epochs(self) -> int:
        return max(1, round(self.steps / self.epoch_steps))

    @property
    def dal_start(self) -> float:
        """The epochs before DAL acts."""
        return min(1, round(self.epochs / 3, 1))

    @property
    def train_dialogues(self) -> int | None:
        """The size of the sample, if there is one. The baselines get the same."""
        share = self.epoch_steps / self.pass_steps
        return math.ceil(share * self.facts.train.dialogues) if share < 1 else None

    @property
    def refits(self) -> bool:
        """A held-out tenth of `--data` is learnt in the end, if the runs read the other nine."""
        facts = self.facts
        return bool(facts.new_examples) or (facts.choose_by == "dev" and not self.train_dialogues)

    @property
    def target_share(self) -> float:
        return 0.75 if self.facts.has_slots else 0.5

    @property
    def trials_only_teach(self) -> bool:
        """No score can tell trials apart without new labels, so the export learns from them all."""
        return self.facts.choose_by == "unlabeled" and "same" in self.students

    @property
    def trains_upper_layers(self) -> bool:
        """Whether trials are made cheap by frozen layers and pooled context. Spans lose by it."""
        wants_many = self.trials_only_teach and self.facts.has_context and not self.lineup.is_large
        return bool(self.adapt_steps or wants_many) and not self.facts.span_labels

    @property
    def has_cheap_teachers(self) -> bool:
        """Whether such trials stand on their own, with no target set to adapt to."""
        return self.trains_upper_layers and not self.adapt_steps

    @property
    def adapt_steps(self) -> int:
        """0 without a target set."""
        passes = _TARGET_PASSES * self.facts.new_examples / (self.target_share * BATCH_SIZE)
        steps = max(_ADAPT_STEPS * self.encoder.pace, self.scale * passes)
        return 10 * math.ceil(steps / 10) if self.facts.target.examples else 0

    @property
    def evaluations(self) -> int:
        """Up to four, as long as they add at most a fifth to a run. Reading costs a third."""
        if self.trials_only_teach:  # the old domain may be at its best before DAL has acted
            return 1
        read = 3 * self.epochs * self.epoch_steps * BATCH_SIZE / 5
        return (
            4 if self.machine.gpus else max(1, min(4, int(read / max(self.facts.dev.examples, 1))))
        )

    @property
    def stops_early(self) -> bool:
        """With few trials, a rung has none to compare."""
        has_rungs = bool(self.folds) if self.adapt_steps else self.evaluations == 4
        return has_rungs and self.trials > 4
