"""Fits a sweep into the time: its encoders, its length of run, its trials and its confirmation.

The time goes first to what adds most to the model. That is a strong encoder trained for long
enough, then the students, then the portfolio. A search and its confirmation get what is left.
"""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from dialsweep.config import trees
from dialsweep.core.dialogue import Json
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.starter import portfolio
from dialsweep.starter.costs import Costs
from dialsweep.starter.encoders import Lineup, lineups_for
from dialsweep.starter.facts import Facts, describe
from dialsweep.starter.machine import Machine
from dialsweep.starter.portfolio import Candidate

MOST_TRIALS = 40
_MOST_TEACHERS = 8
_USED_SHARE = 0.92  # the rest is a margin for the error of the estimates
_START_SECONDS = 45  # reading, Ray and its workers, the linear model and the report
_SECONDS_PER_TOKEN = 1e-5  # of tokenizing
_THREAD_GAIN = 0.7  # a run on n threads is taken to be n ** 0.7 times as fast as on one
_DRAWN_COST = 1.25  # a drawn trial has more losses and more context than the defaults, on average
_SHARE_NOT_STOPPED = 0.75
_LEAST_DRAWN_TO_STOP = 4
_FEWEST_STEPS = 20
_LONG_RUN_STEPS = 3000
_CONFIRMATIONS = ((3, 5, 24), (2, 3, 12), (1, 3, 8))
"""The finalists, the seeds, and the fewest trials that are worth so much confirming."""


@dataclass(frozen=True)
class SizedSweep:
    """A sweep that `init` might write. `size_sweep` chooses one, and `tree` spells it out."""

    costs: Costs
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

    @property
    def students(self) -> dict[str, Candidate]:
        return portfolio.students(self.lineup, self.costs.facts, list(self.listed))

    @property
    def teachers(self) -> int:
        return min(_MOST_TEACHERS, self.trials)

    @property
    def taught_turns(self) -> int:
        """The most unlabelled turns that teachers read: enough for a new batch at every step."""
        raw, examples = (
            self.costs.facts.unlabeled,
            self.students["same"].steps * portfolio.BATCH_SIZE,
        )
        return 100 * math.ceil(examples * raw.turns / raw.examples / 100)

    @property
    def evaluations(self) -> int:
        """Up to four, as long as they add at most a fifth to a run."""
        training = self.defaults.steps * self.costs.step(self.defaults)
        one = self.costs.evaluation(self.defaults)
        return max(1, min(4, int(training / 5 / max(one, 1e-6))))

    @property
    def stops_early(self) -> bool:
        """With few trials each is wanted whole, as a teacher, and a rung has none to compare."""
        return self.drawn >= _LEAST_DRAWN_TO_STOP and self.evaluations == 4

    @property
    def pretraining_steps(self) -> int:
        """Pretraining may take as long as one run of the defaults."""
        assert self.pretrained
        step = self.costs.pretraining_step(self.pretrained.encoder)
        affordable = self._run(self.defaults) / step
        return max(1, min(self.costs.full_pretraining_steps(), int(affordable)))

    def _run(self, run: Candidate) -> float:
        return self.costs.run(run, self.evaluations)

    def _searching(self) -> Iterator[float]:
        for run in self.listed:
            steps = self.pretraining_steps if run is self.pretrained else 0  # the others share it
            yield self._run(run) + steps * self.costs.pretraining_step(run.encoder)
        share = _SHARE_NOT_STOPPED if self.stops_early else 1.0
        yield from [share * _DRAWN_COST * self._run(self.defaults)] * self.drawn

    def _phases(self) -> Iterator[Iterable[float]]:
        """The seconds of each job, in groups of which each waits for the one before."""
        costs, facts, best = self.costs, self.costs.facts, self.defaults
        yield self._searching()
        if self.confirm:
            finalists, seeds = self.confirm
            own, finalist = self._run(best), _DRAWN_COST * self._run(best)
            yield [own, *[finalist] * finalists] * seeds
            yield [each + costs.reading(best, facts.test) for each in (own, finalist)] * seeds
        if students := self.students.values():
            share = min(1.0, self.taught_turns / facts.unlabeled.turns)
            yield [
                share * costs.reading(each, facts.unlabeled) + costs.reading(each, facts.dev)
                for each in (*self.listed, *[best] * self.drawn)[: self.teachers]
            ]
            yield map(self._run, students)
        yield [costs.reading(each, facts.test) for each in (best, *students)]

    @property
    def seconds(self) -> float:
        """From the start of `run` to its end, with the workers that `run` would start."""
        machine, facts = self.costs.machine, self.costs.facts
        workers = min(machine.gpus or machine.cores, max(2, self.trials // 4))
        speed = 1.0 if machine.gpus else (machine.cores // workers) ** _THREAD_GAIN
        tokens = sum(each.tokens for each in (facts.train, facts.dev, facts.test, facts.unlabeled))
        working = sum(_on_workers(jobs, workers) for jobs in self._phases())
        return _START_SECONDS + tokens * _SECONDS_PER_TOKEN + working / speed


def _on_workers(jobs: Iterable[float], workers: int) -> float:
    """When the last job ends, if each goes to the first worker that is free."""
    ends = [0.0] * workers
    for seconds in jobs:
        heapq.heapreplace(ends, ends[0] + seconds)
    return max(ends)


def _filled(plan: SizedSweep, seconds: float) -> SizedSweep:
    """The plan with as much of the portfolio as fits, and then with a search."""
    for run in portfolio.portfolio(plan.lineup, plan.costs.facts, plan.defaults):
        if (longer := replace(plan, listed=(*plan.listed, run))).seconds <= seconds:
            plan = longer
    counts = range(MOST_TRIALS - plan.trials, -1, -1)
    for finalists, seeds, least_trials in _CONFIRMATIONS:
        confirmed = (replace(plan, drawn=n, confirm=(finalists, seeds)) for n in counts)
        for each in confirmed:
            if each.trials >= least_trials and each.seconds <= seconds:
                return each
    return next((each for n in counts if (each := replace(plan, drawn=n)).seconds <= seconds), plan)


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


def size_sweep(costs: Costs, lineups: list[Lineup], hours: float) -> SizedSweep:
    """The best plan that ends in time or, if none does, the shortest. The best lineup is first."""
    for lineup, least_steps, least_trials, needs_confirmation in _demands(lineups, costs.facts):
        for steps in _lengths(portfolio.wanted_steps(lineup.main, costs.facts), least_steps):
            best = portfolio.defaults(lineup, costs.facts, steps)
            plan = _filled(SizedSweep(costs, lineup, (best,)), _USED_SHARE * 3600 * hours)
            if plan.trials >= least_trials and (plan.confirm or not needs_confirmation):
                return plan
    return plan


def plan_for(
    sets: Mapping[str, DialogueSet], chosen: Json, machine: Machine, hours: float
) -> SizedSweep:
    """`chosen` holds the keys that the user set. Its task and its encoder are sized for."""
    facts = describe(sets, chosen.get("task"))
    lineups = lineups_for(facts, *(trees.get(chosen, f"model.{k}") for k in ("encoder", "layers")))
    return size_sweep(Costs(facts, machine), lineups, hours)
