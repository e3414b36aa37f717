"""Fits a sweep into the time: its encoders, its length of run, its trials and its confirmation.

The time goes first to what adds most to the model. That is a strong encoder trained for long
enough, then the students, then the portfolio. A search and its confirmation get what is left.
"""

import math
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

from dialsweep.config import trees
from dialsweep.core.dialogue import Json
from dialsweep.settings.recipe import Recipe
from dialsweep.stages.costs.machine import Machine
from dialsweep.stages.costs.schedule import TimedJob, makespan, starting_seconds, trained_share
from dialsweep.stages.costs.sizes import SetSize
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.pretrain import PRETRAIN
from dialsweep.stages.stage import stages
from dialsweep.stages.tallies import SCORED
from dialsweep.starter import portfolio
from dialsweep.starter.encoders import Lineup
from dialsweep.starter.facts import Facts
from dialsweep.starter.portfolio import Candidate

MOST_TRIALS = 40
_MOST_TEACHERS = 8
_USED_SHARE = 0.92  # the rest is a margin for the error of the estimates
_DRAWN_COST = 1.25  # a drawn trial has more losses and more context than the defaults, on average
_LEAST_DRAWN_TO_STOP = 4
_FEWEST_STEPS = 20
_LONG_RUN_STEPS = 3000
_CONFIRMATIONS = ((3, 5, 24), (2, 3, 12), (1, 3, 8))
"""The finalists, the seeds, and the fewest trials that are worth so much confirming."""


@cache
def _recipe(run: Candidate, most_pretraining_steps: int, **shared: Any) -> Recipe:
    own = {
        "train.epochs": run.epochs,
        "train.min_epoch_steps": min(run.epoch_steps, portfolio.MIN_EPOCH_STEPS),
        "train.losses.dal.start_after": run.dal_start,
    }
    tree = {"pretrain": run.pretraining(most_pretraining_steps)}
    return Recipe.model_validate(trees.with_values(tree, run.searched_values() | own | shared))


@dataclass(frozen=True)
class SizedSweep:
    """A sweep that `init` might write. `size_sweep` chooses one, and `tree` spells it out."""

    facts: Facts
    machine: Machine
    lineup: Lineup
    listed: tuple[Candidate, ...]
    """The defaults, and then the entries of the portfolio that there is time for."""
    drawn: int = 0
    """How many trials the sampler draws after those."""
    confirm: tuple[int, int] | None = None
    """The finalists and the seeds."""

    @property
    def defaults(self) -> Candidate:
        return self.listed[0]

    @property
    def trials(self) -> int:
        return len(self.listed) + self.drawn

    @property
    def pretrained(self) -> Candidate | None:
        return next((each for each in self.listed if each.is_pretrained), None)

    @cached_property
    def students(self) -> dict[str, Candidate]:
        return portfolio.students(self.lineup, self.facts, list(self.listed))

    @property
    def teachers(self) -> int:
        return min(_MOST_TEACHERS, self.trials)

    @property
    def taught_turns(self) -> int:
        """The most unlabelled turns that teachers read: enough for a new batch at every step."""
        raw, examples = self.facts.unlabeled, self.students["same"].steps * portfolio.BATCH_SIZE
        return 100 * math.ceil(examples * raw.turns / raw.examples / 100)

    @property
    def train_dialogues(self) -> int | None:
        """The size of the sample, if the runs are shorter than a pass. The baseline gets it too."""
        share = self.defaults.epoch_steps / portfolio.pass_steps(self.facts)
        return math.ceil(share * self.facts.train.dialogues) if share < 1 else None

    def _load(
        self, run: Candidate, evaluations: int = 1, pretraining_steps: int = 1, **sets: SetSize
    ) -> Workload:
        facts, raw = self.facts, self.facts.unlabeled
        shared = {
            "task": facts.task,
            "data.max_train_dialogues": self.train_dialogues,
            "model.max_length": facts.max_length,
            "model.precision": "bf16" if self.machine.bf16_gain > 1 else "auto",
            "train.evaluations": evaluations,
            "train.probe": facts.suits_a_probe,
        }
        dialogues, tokens = facts.train.dialogues + raw.dialogues, facts.train.tokens + raw.tokens
        text = SetSize(dialogues, tokens=tokens)
        sets = sets or {"train": facts.train, "dev": facts.dev, "unlabeled": raw, "text": text}
        recipe = _recipe(run, pretraining_steps, **shared)
        return Workload(recipe, run.encoder, sets, facts.labels, self.machine)

    @cached_property
    def evaluations(self) -> int:
        """Up to four, as long as they add at most a fifth to a run."""
        load = self._load(self.defaults)
        one = max(load.reading([self.facts.dev]), 1e-6)
        return max(1, min(4, int(load.steps * load.step() / 5 / one)))

    @property
    def stops_early(self) -> bool:
        """With few trials each is wanted whole, as a teacher, and a rung has none to compare."""
        return self.drawn >= _LEAST_DRAWN_TO_STOP and self.evaluations == 4

    @cached_property
    def _pretraining_steps(self) -> int:
        """Pretraining may take as long as one run of the defaults."""
        if not self.pretrained:
            return 1
        step = PRETRAIN.step_seconds(self._load(self.pretrained))
        most = max(1, int(self._load(self.defaults, self.evaluations).finetuning() / step))
        return PRETRAIN.steps(self._load(self.pretrained, pretraining_steps=most))

    @property
    def pretraining(self) -> Json:
        assert self.pretrained
        return self.pretrained.pretraining(self._pretraining_steps)

    def _phases(self, machine: Machine) -> Iterator[list[TimedJob]]:
        """The jobs that the space's plan will have. Each stage says how long its own take."""
        facts, best, students = self.facts, self.defaults, self.students.values()

        def job(stage: str, run: Candidate, times: float = 1, **sets: SetSize) -> TimedJob:
            load = self._load(run, self.evaluations, self._pretraining_steps, **sets)
            seconds = times * stages()[stage].seconds(replace(load, machine=machine))
            needs = ["pretrain"] if stage == "finetune" and run.is_pretrained else []
            return TimedJob(stage, seconds, needs)

        share = trained_share((1, 2), 4, 2, self.trials) if self.stops_early else 1
        yield [
            *([job("linear", best)] if facts.has_turn_labels else []),
            *([job("pretrain", self.pretrained)] if self.pretrained else []),
            *(job("finetune", run) for run in self.listed),
            *[job("finetune", best, share * _DRAWN_COST)] * self.drawn,
        ]
        if self.confirm:
            finalists, seeds = self.confirm
            yield [job("finetune", best), *[job("finetune", best, _DRAWN_COST)] * finalists] * seeds
            sets = {"train": facts.train, "dev": facts.dev, SCORED: facts.test}
            yield [job("finetune", best, times, **sets) for times in (1, _DRAWN_COST)] * seeds
        if students:
            taught = facts.unlabeled.part(self.taught_turns / facts.unlabeled.turns)
            teachers = (*self.listed, *[best] * self.drawn)[: self.teachers]
            yield [job("teach", run, dev=facts.dev, taught=taught) for run in teachers]
            yield [job("distill", run) for run in students]
        yield [job("score", run, dev=facts.dev, test=facts.test) for run in (best, *students)]

    @cached_property
    def seconds(self) -> float:
        """From the start of `run` to its end, with the workers that `run` would start."""
        machine, facts = self.machine, self.facts
        workers = min(machine.gpus or machine.cores, max(2, self.trials // 4))
        phases = self._phases(machine.on_threads(machine.cores // workers))
        tokens = sum(each.tokens for each in (facts.train, facts.dev, facts.test, facts.unlabeled))
        return starting_seconds(tokens) + sum(makespan(jobs, workers) for jobs in phases)


def _with_search(plan: SizedSweep, seconds: float) -> SizedSweep:
    """The plan with as many drawn trials as fit."""
    longer = [replace(plan, drawn=n) for n in range(1, MOST_TRIALS - plan.trials + 1)]
    return [plan, *longer][bisect(longer, seconds, key=lambda each: each.seconds)]


def _filled(plan: SizedSweep, seconds: float) -> SizedSweep:
    """The plan with as much of the portfolio as fits, and then with a search."""
    if plan.seconds > seconds:
        return plan
    for run in portfolio.portfolio(plan.lineup, plan.facts, plan.defaults):
        if (longer := replace(plan, listed=(*plan.listed, run))).seconds <= seconds:
            plan = longer
    for finalists, seeds, least_trials in _CONFIRMATIONS:
        confirmed = _with_search(replace(plan, confirm=(finalists, seeds)), seconds)
        if confirmed.trials >= least_trials and confirmed.seconds <= seconds:
            return confirmed
    return _with_search(plan, seconds)


def _lengths(wanted: float, least: float) -> Iterator[float]:
    while wanted > least:
        yield wanted
        wanted *= 0.8
    yield least


class _Demand(NamedTuple):
    """The least that makes a lineup worth taking."""

    lineup: Lineup
    steps: float
    trials: int
    needs_confirmation: bool = False


def _demands(lineups: list[Lineup], facts: Facts) -> Iterator[_Demand]:
    """What to settle for, in order."""
    needed = portfolio.needed_steps(facts)
    for lineup in lineups:
        wanted = portfolio.wanted_steps(lineup.main, facts)
        if portfolio.starts_ahead(lineup.main, facts):  # its size then counts more than its steps
            yield _Demand(lineup, min(needed / 2, portfolio.pass_steps(facts)), 2)
        elif lineup.is_large:
            steps = min(wanted, max(needed, _LONG_RUN_STEPS))
            yield _Demand(lineup, steps, 8, needs_confirmation=True)
        else:
            if facts.unlabeled.examples:  # four runs teach better than two longer ones
                yield _Demand(lineup, 0.6 * wanted, 4)
            yield _Demand(lineup, needed / 2, 2)
    yield _Demand(lineups[-1], _FEWEST_STEPS, 2)


def size_sweep(facts: Facts, machine: Machine, lineups: list[Lineup], hours: float) -> SizedSweep:
    """The best plan that ends in time or, if none does, the shortest. The best lineup is first."""
    for lineup, least_steps, least_trials, needs_confirmation in _demands(lineups, facts):
        for steps in _lengths(portfolio.wanted_steps(lineup.main, facts), least_steps):
            best = portfolio.defaults(lineup, facts, steps)
            plan = _filled(SizedSweep(facts, machine, lineup, (best,)), _USED_SHARE * 3600 * hours)
            if plan.trials >= least_trials and (plan.confirm or not needs_confirmation):
                return plan
    return plan
