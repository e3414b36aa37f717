"""Fits a sweep into the time: its encoder, its length of run, its trials and its students.

The time goes first to what adds most to the model, which is a strong encoder trained for long
enough. The students, a search and the papers' other parts get what is left.
"""

import math
from bisect import bisect, bisect_left
from collections.abc import Iterator
from dataclasses import replace

from dialsweep.stages.costs.machine import Machine
from dialsweep.stages.costs.schedule import SHARED_TIME
from dialsweep.starter.design import FOLDS, Design, Part
from dialsweep.starter.encoders import Lineup
from dialsweep.starter.facts import Facts
from dialsweep.starter.timing import pretraining_step, seconds_of
from dialsweep.starter.tree import MOST_TRIALS

NEEDS_TURN_LABELS = "it needs intents or acts"
_USED_SHARE = 0.92  # the rest is a margin for the error of the estimates
_SCALES = [0.8**power for power in range(40)]
_LARGE_TARGET = 1500
_TRIALS_IF_LARGE = 40
_AVERAGED_RUNS = 3
_TRIALS_TO_DISTILL = 3
TRIALS_FOR: dict[Part, int] = {"DAL": 3, "MLM": 20, "pretraining": 20}
"""With fewer trials than these, a part would only thin the search out."""
_PRETRAININGS = 4  # so many must fit, or their keys could not be compared
_LEAST_PRETRAINING_STEPS = 200
_LEAST_PRETRAINING_TOKENS = 50_000  # less text than this teaches an encoder nothing new
_CONFIRMATIONS = ((3, 5), (2, 3), (1, 3))
_CONFIRMING_SHARE = 0.25


def _fits(design: Design, trials: int = 0) -> bool:
    trials = (trials or design.trials) if design.facts.can_search else 1
    return seconds_of(replace(design, trials=trials)) <= _USED_SHARE * 3600 * design.hours


def _longest(design: Design, trials: int) -> Design | None:
    """The design with the longest runs of which so many fit."""
    designs = [replace(design, scale=scale, trials=trials) for scale in _SCALES]
    if not _fits(designs[-1]):
        return None
    return designs[bisect_left(designs, True, key=_fits)]


def _options(whole: Design) -> Iterator[Design | None]:
    """What to settle for with one encoder, in order. None stands for what does not fit."""
    facts = whole.facts
    if whole.lineup.is_large and (facts.target.examples or not whole.starts_ahead):
        yield _longest(whole, 2 if whole.machine.gpus else _TRIALS_IF_LARGE)
        return
    yield replace(whole, trials=4) if _fits(whole, 4) else None
    short = replace(whole, folds=min(whole.folds, max(2, whole.folds - 1)))
    yield _longest(short, 2)
    yield _longest(short, 1)
    yield _longest(_shortest(whole, has_masks=True), 1)
    yield _longest(_shortest(whole, has_masks=False), 1)


def _shortest(whole: Design, *, has_masks: bool) -> Design:
    return replace(whole, scale=0, folds=min(whole.folds, 2), students=(), has_masks=has_masks)


def _bare(facts: Facts, machine: Machine, lineups: list[Lineup], hours: float) -> Design:
    """No run is ever starved. If even one good run is too long, the sweep is that one run."""
    # A large target set gives a sure score from fewer folds, and each of them takes longer.
    folds = min(facts.folds, FOLDS - (facts.target.examples >= _LARGE_TARGET))
    students = ("same",) if facts.choose_by == "unlabeled" else ()
    for lineup in lineups:
        whole = Design(facts, machine, lineup, hours, folds=folds, students=students)
        if found := next(filter(None, _options(whole)), None):
            return found
    return _shortest(whole, has_masks=False)


def ruled_out(facts: Facts, part: Part) -> str | None:
    """Why the data give a part nothing to work on, if they do."""
    if part == "DAL" and not facts.has_turn_labels:
        return NEEDS_TURN_LABELS
    if not facts.unlabeled.examples:
        return "there is no --unlabeled text"
    tokens = facts.train.tokens + facts.unlabeled.tokens
    if part == "pretraining" and tokens < _LEAST_PRETRAINING_TOKENS:
        return "there is too little text"
    return None


def _with_part(design: Design, part: Part) -> Design:
    """Pretraining gets half of the time for shared runs. Runs on the old domain get the rest."""
    design = replace(design, parts=(*design.parts, part))
    if part != "pretraining":
        return design
    many = replace(design, trials=TRIALS_FOR[part])
    seconds = SHARED_TIME * 3600 * design.hours * many.workers / 2 / _PRETRAININGS
    return replace(
        design, pretraining_steps=min(5000, 10 * math.ceil(seconds / pretraining_step(many) / 10))
    )


def _with_parts(design: Design, *, is_whole: bool) -> Design:
    facts = design.facts
    for part, trials in TRIALS_FOR.items():
        if (reason := ruled_out(facts, part)) and (reason == NEEDS_TURN_LABELS or not is_whole):
            continue
        wider = _with_part(design, part)
        is_long = part != "pretraining" or wider.pretraining_steps >= _LEAST_PRETRAINING_STEPS
        if is_long and facts.can_search and _fits(wider, trials):
            design = replace(wider, trials=max(design.trials, trials))
        elif is_whole or design.machine.gpus:
            design = wider
    return design


def _with_confirmation(design: Design) -> Design:
    """It may take a part of the time or, on GPUs, as much as it needs."""
    trials = max(design.trials, 8)
    before = seconds_of(replace(design, trials=trials))
    limit = _CONFIRMING_SHARE * 3600 * design.hours
    for confirm in _CONFIRMATIONS:
        longer = replace(design, confirm=confirm, trials=trials)
        if _fits(longer) and seconds_of(longer) - before <= limit:
            return longer
    least = replace(design, confirm=_CONFIRMATIONS[-1])
    return least if design.machine.gpus and _fits(least) else design


def size_sweep(
    facts: Facts, machine: Machine, lineups: list[Lineup], hours: float, *, is_whole: bool = False
) -> Design:
    """The best design that ends in time or, if none does, the shortest. The best lineup is first.

    With `is_whole`, the space has every part that the task can use, whatever the time.
    """
    design = _bare(facts, machine, lineups, hours)
    if design.adapt_steps and _fits(averaging := replace(design, averaged_runs=_AVERAGED_RUNS)):
        design = averaging
    if design.lineup.small and facts.unlabeled.examples:
        distilling = replace(design, students=(*design.students, "small"))
        design = distilling if _fits(distilling, max(design.trials, _TRIALS_TO_DISTILL)) else design
    design = _with_parts(design, is_whole=is_whole)
    if not facts.can_search:
        return replace(design, trials=1)
    design = _with_confirmation(design)
    trials = bisect(range(2, MOST_TRIALS + 1), False, key=lambda n: not _fits(design, n))
    return replace(design, trials=1 + trials)
