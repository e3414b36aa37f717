"""Fits a sweep into the time: its encoders, its length of run, its trials and its students.

The time goes first to what adds most to the model, which is a strong encoder trained for long
enough. The students, the portfolio and a search get what is left.
"""

import math
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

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
from dialsweep.starter import adapting, portfolio
from dialsweep.starter.encoders import Lineup
from dialsweep.starter.facts import Facts
from dialsweep.starter.portfolio import Candidate

MOST_TRIALS = 40
_MOST_TEACHERS = 8
_USED_SHARE = 0.92  # the rest is a margin for the error of the estimates
_DRAWN_COST = 1.25  # a drawn trial has more losses and more context than the defaults, on average
_LEAST_DRAWN_TO_STOP = 4
_LEAST_TRIALS_TO_DISTILL = 3
_LEAST_RUNS_IF_LARGE = 20  # as many as the smallest sweep with a confirmation has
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
    folds: int = 0
    refits: bool = False
    distills: bool = True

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
        """A refitted winner is the only teacher, so a student of its size would add nothing."""
        every = portfolio.students(self.lineup, self.facts, list(self.listed))
        offered = ["same"] * (not self.refits) + ["small"] * self.distills
        return {name: run for name, run in every.items() if name in offered}

    @property
    def teachers(self) -> int:
        return 1 if self.refits else min(_MOST_TEACHERS, self.trials)

    @property
    def taught_turns(self) -> int:
        """The most unlabelled turns that teachers read: enough for a new batch at every step."""
        raw, steps = self.facts.unlabeled, min(run.steps for run in self.students.values())
        examples = steps * portfolio.BATCH_SIZE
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
            "refit": self.refits,
        }
        if self.folds:
            shared |= {"choose_by": "target", "folds": self.folds}
        if self.defaults.adapt_steps:
            shared |= adapting.fixed(self.defaults, facts) | {"adapt.enabled": run.adapt_steps > 0}
        dialogues, tokens = facts.train.dialogues + raw.dialogues, facts.train.tokens + raw.tokens
        text = SetSize(dialogues, tokens=tokens)
        labeled = {"train": facts.train, "target": facts.target, "dev": facts.dev}
        sets = sets or labeled | {"unlabeled": raw, "text": text}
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
        """With few trials, a rung has none to compare. The first rung of folds is after two."""
        has_rungs = self.folds > 2 if self.defaults.adapt_steps else self.evaluations == 4
        return has_rungs and self.drawn >= _LEAST_DRAWN_TO_STOP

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
            needs = ["pretrain"] * run.is_pretrained + ["old_domain"] * bool(run.adapt_steps)
            return TimedJob(stage, seconds, needs if stage == trial else [])

        trial, rungs = ("folds", (2,)) if self.folds else ("finetune", (1, 2))
        share = trained_share(rungs, self.folds or 4, 2, self.trials) if self.stops_early else 1
        yield [
            *([job("linear", best)] if facts.has_turn_labels else []),
            *([job("pretrain", self.pretrained)] if self.pretrained else []),
            *([job("old_domain", replace(best, adapt_steps=0))] if best.adapt_steps else []),
            *(job(trial, run) for run in self.listed),
            *[job(trial, best, share * _DRAWN_COST)] * self.drawn,
        ]
        if self.refits:
            yield [job("refit", best, _DRAWN_COST if self.drawn else 1)]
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
    if plan.seconds > seconds or not plan.facts.can_search:
        return plan
    best = plan.defaults
    for run in () if best.adapt_steps else portfolio.portfolio(plan.lineup, plan.facts, best):
        if (longer := replace(plan, listed=(*plan.listed, run))).seconds <= seconds:
            plan = longer
    for finalists, seeds, least_trials in () if plan.refits else _CONFIRMATIONS:
        confirmed = _with_search(replace(plan, confirm=(finalists, seeds)), seconds)
        if confirmed.trials >= least_trials and confirmed.seconds <= seconds:
            return confirmed
    return _with_search(plan, seconds)


def _lengths(wanted: float, least: float) -> Iterator[float]:
    while wanted > least:
        yield wanted
        wanted *= 0.8
    yield least


_Option = tuple[Lineup, Candidate, int, int]
"""A lineup, its defaults, its folds, and the fewest runs that make it worth taking."""


def _plain_options(lineups: list[Lineup], facts: Facts) -> Iterator[_Option]:
    """What to settle for, in order."""

    def down_to(least: float, runs: int) -> Iterator[_Option]:
        for steps in _lengths(portfolio.wanted_steps(lineup.main, facts), least):
            yield lineup, portfolio.defaults(lineup, facts, steps), 0, runs

    needed = portfolio.needed_steps(facts)
    for lineup in lineups:
        wanted = portfolio.wanted_steps(lineup.main, facts)
        if portfolio.starts_ahead(lineup.main, facts):  # its size then counts more than its steps
            yield from down_to(min(needed / 2, portfolio.pass_steps(facts)), 2)
        elif lineup.is_large:
            yield from down_to(min(wanted, max(needed, _LONG_RUN_STEPS)), _LEAST_RUNS_IF_LARGE)
        else:
            if facts.choose_by == "unlabeled":  # four runs teach better than two longer ones
                yield from down_to(0.6 * wanted, 4)
            yield from down_to(needed / 2, 2)
    yield from down_to(_FEWEST_STEPS, 2)


def _adapting_options(lineups: list[Lineup], facts: Facts) -> Iterator[_Option]:
    """The search goes first, then a fold, then the steps beyond the usual, and then the encoder."""
    many, few = (adapting.folds(facts, is_short=each) for each in (False, True))
    for lineup in lineups:
        whole = adapting.first_run(lineup.main, facts, 1)
        yield lineup, whole, many, _LEAST_RUNS_IF_LARGE if lineup.is_large else 4
        for scale in () if lineup.is_large else _lengths(1, 1e-3):
            yield lineup, adapting.first_run(lineup.main, facts, scale), few, 2
    for least in _lengths(1, _FEWEST_STEPS / adapting.UTTERANCE_STEPS):
        yield lineup, adapting.first_run(lineup.main, facts, 0, least), few, 2


def _plans(bare: SizedSweep, seconds: float) -> Iterator[SizedSweep]:
    """The sweeps that start from those defaults, best first.

    The new domain's labels are always learnt. A held-out tenth of the old one's is learnt only if
    there is time, and if the runs read all of the other nine.
    """
    facts = bare.facts
    if facts.new_examples or (facts.choose_by == "dev" and not bare.train_dialogues):
        distilling = _filled(replace(bare, refits=True), seconds)
        if distilling.trials >= _LEAST_TRIALS_TO_DISTILL:
            yield distilling
        yield _filled(replace(bare, refits=True, distills=False), seconds)
    if not facts.new_examples:
        yield _filled(bare, seconds)


def size_sweep(facts: Facts, machine: Machine, lineups: list[Lineup], hours: float) -> SizedSweep:
    """The best plan that ends in time or, if none does, the shortest. The best lineup is first."""
    seconds = _USED_SHARE * 3600 * hours
    options = _adapting_options if facts.target.examples else _plain_options
    for lineup, best, folds, least_runs in options(lineups, facts):
        for plan in _plans(SizedSweep(facts, machine, lineup, (best,), folds=folds), seconds):
            is_enough = plan.trials + plan.refits >= least_runs
            if least_runs == _LEAST_RUNS_IF_LARGE and not plan.refits:
                is_enough = bool(plan.confirm)
            if is_enough and plan.seconds <= seconds:
                return plan
    return plan
