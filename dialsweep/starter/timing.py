"""How long a design's sweep takes. Each stage gives the time of its own jobs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from random import Random
from statistics import fmean
from typing import Any

from dialsweep.config import trees
from dialsweep.config.dimensions import find_dimensions, spell_out_switches
from dialsweep.config.distributions import Distribution
from dialsweep.config.validation import Origin
from dialsweep.core.dialogue import Json
from dialsweep.search.stopping import rungs_from
from dialsweep.settings.recipe import Recipe
from dialsweep.stages.costs.schedule import (
    SHARED_TIME,
    TimedJob,
    makespan,
    starting_seconds,
    trained_share,
)
from dialsweep.stages.costs.sizes import SetSize
from dialsweep.stages.costs.workload import Workload
from dialsweep.stages.pretrain import PRETRAIN
from dialsweep.stages.stage import stages
from dialsweep.stages.tallies import SCORED
from dialsweep.starter import tree
from dialsweep.starter.design import Design

_DRAWS = 24


@cache
def _recipes(design: Design) -> Callable[..., Recipe]:
    """Gives the recipe of a numbered draw from the space, with some changes. 0 is the defaults."""
    origin = Origin("init")
    spelt = spell_out_switches(tree.recipe_tree(design), origin)
    (branch,) = find_dimensions(spelt, origin)[1].values()

    def recipe(draw: int, changes: Json) -> Recipe:
        def pick(key: str, values: Distribution) -> Any:
            """The draws are spread evenly over each key, so that few of them give a true mean."""
            places = Random(key).sample(range(_DRAWS), _DRAWS)
            return values.at((places[draw - 1] + 0.5) / _DRAWS) if draw else values.default

        values = branch.base | branch.sample(pick) | changes
        return Recipe.model_validate(trees.with_values(spelt, values))

    return recipe


def _load(design: Design, draw: int = 0, changes: Json | None = None, **sets: SetSize) -> Workload:
    facts, raw, machine = design.facts, design.facts.unlabeled, design.machine
    recipe = _recipes(replace(design, trials=1))(draw, changes or {})
    encoder = (
        design.lineup.small if "model.encoder" in (changes or {}) else None
    ) or design.encoder
    text = SetSize(facts.train.dialogues + raw.dialogues, tokens=facts.train.tokens + raw.tokens)
    usual = {"train": facts.train, "target": facts.target, "dev": facts.dev, "text": text}
    sets = sets or usual | {"unlabeled": raw if raw.examples else facts.train}
    machine = machine.on_threads(machine.cores // design.workers)
    return Workload(recipe, encoder, sets, facts.labels, facts.span_labels, machine)


def pretraining_step(design: Design) -> float:
    """The mean seconds of a step of pretraining."""
    return fmean(PRETRAIN.step_seconds(_load(design, draw)) for draw in range(1, _DRAWS + 1))


def _phases(design: Design) -> Iterator[list[TimedJob]]:
    """The jobs that the space's plan will have."""
    facts, trial = design.facts, "folds" if design.folds else "finetune"
    needs = ["old_domain"] * bool(design.adapt_steps)

    def job(stage: str, changes: Json | None = None, **sets: SetSize) -> TimedJob:
        seconds = stages()[stage].seconds(_load(design, 0, changes, **sets))
        return TimedJob(stage, seconds, needs if stage == trial else [])

    first, drawn = job(trial), []
    dearer = share = 1.0  # a drawn trial's cost beside the defaults', and how much of it is run
    if design.trials > 1:
        loads = (_load(design, draw) for draw in range(1, _DRAWS + 1))
        dearer = fmean(map(stages()[trial].seconds, loads)) / first.seconds
        if design.stops_early:
            evaluations = design.folds or design.evaluations
            waits = "DAL" in design.parts and not design.folds
            rung = 1 + waits * int(evaluations * design.dal_start / design.epochs)
            share = trained_share(rungs_from(rung, 2, evaluations), evaluations, 2, design.trials)
        share *= 1 + SHARED_TIME * ("pretraining" in design.parts)
        drawn = [first.times(dearer * share)] * (design.trials - 1)
    baselines = ["linear"] * facts.has_turn_labels + ["crf"] * facts.has_slots
    old_domain = [job("old_domain", {"adapt.enabled": False}) for _ in needs]
    yield [*map(job, baselines), *old_domain, first, *drawn]
    if design.confirm:
        finalists, seeds = design.confirm
        yield [first, *[first.times(dearer)] * finalists] * seeds
        labeled = {"train": facts.train, "target": facts.target, "dev": facts.dev}
        tested = job(trial, None, **labeled | ({SCORED: facts.test} if facts.test.examples else {}))
        yield [tested, tested.times(dearer)] * seeds
    if design.refits:
        yield [job("refit").times(dearer)]
    students = [tree.student_overrides(design, name) for name in design.students]
    if students:
        taught = facts.unlabeled.part(tree.taught_turns(design) / facts.unlabeled.turns)
        teachers = 1 if design.refits else min(tree.MOST_TEACHERS, design.trials)
        yield [job("teach", taught=taught)] * teachers
        yield [job("distill", each) for each in students]
    yield [job("score", each, dev=facts.dev, test=facts.test) for each in ({}, *students)]


@cache
def seconds_of(design: Design) -> float:
    """From the start of `run` to its end."""
    facts = design.facts
    tokens = sum(each.tokens for each in (facts.train, facts.dev, facts.test, facts.unlabeled))
    return starting_seconds(tokens) + sum(
        makespan(jobs, design.workers) for jobs in _phases(design)
    )
