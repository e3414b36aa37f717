"""Tells the user what `init` chose, and what the sweep will and will not be able to say."""

from collections.abc import Iterator
from typing import get_args

from dialsweep.config.space import Space
from dialsweep.data.folds import NEVER, make_folds
from dialsweep.data.sets import Sets
from dialsweep.report.words import counted, duration, never_held_out_line
from dialsweep.starter.design import Design, Part
from dialsweep.starter.sizing import NEEDS_TURN_LABELS, TRIALS_FOR, ruled_out
from dialsweep.starter.timing import seconds_of
from dialsweep.starter.tree import MOST_TRIALS

_SIZED_BLOCKS = ("model", "pretrain", "train", "adapt", "distill", "sweep")
_SPELLED_OUT: dict[Part, str] = {
    "DAL": "DAL (agreeing with itself under masks)",
    "MLM": "MLM (predicting masked words)",
    "pretraining": "pretraining (on masked spans and noun phrases)",
}
_FEW_TURNS = 100  # below this, one standard error of an F1 near 85 is over 3.5 points


def _about_the_folds(sets: Sets, count: int) -> Iterator[str]:
    folds, turn = make_folds(sets.dev, sets.train, count), sets.nouns.turn
    labeled = counted(sets.dev.labeled_turns, f"labelled {turn}")
    yield f"Trials are compared on {folds.count} folds of {labeled}, which the export learns."
    if folds.never_held_out:
        yield never_held_out_line(folds.never_held_out, folds.unscored, turn)
    held_out = {number for number, fold in enumerate(folds.of_dialogues) if fold != NEVER}
    if held_out.issubset(sets.folds.suggested) and not sets.tests:
        yield "`suggest` picked them for being hard, so they cannot tell how good the model is."
    elif sets.dev.labeled_turns - folds.never_held_out < _FEW_TURNS:
        yield "So few cannot tell trials apart, and tell only roughly how good the model is."


def _about_the_labels(kept: list[str] | None, sets: Sets) -> Iterator[str]:
    old, new = (
        {name for _, name in each.labels} for each in (sets.train, sets.target or sets.train)
    )
    noun = "label" if sets.train.counts["slots"] else sets.nouns.label
    if kept:
        wanted = {name.casefold() for name in kept}
        dropped = [name for name in old | new if name.casefold() not in wanted]
        yield f"The model will give only the {len(wanted)} of --labels. {len(dropped)} others go."
    elif absent := old - new:
        yield (
            f"--target has no example of {counted(len(absent), noun)} of --data. The model will "
            "seldom give those; to rule them out, list the new domain's own with --labels."
        )


def about_the_sets(space: Space, sets: Sets) -> Iterator[str]:
    config, data = space.default, space.default.data
    only_learns = config.choose_by == "dev" and data.target and not data.dev
    if config.choose_by == "target" and sets.folds.count:
        yield from _about_the_folds(sets, config.folds)
    elif only_learns and not sets.folds.count:
        yield f"--target has too few {sets.nouns.dialogue}s to hold some out, so it is only learnt."
    elif config.choose_by == "unlabeled":
        dev = "The dev set is taken to be from the old domain"
        if not data.dev:
            dev = "A tenth of --data serves as the dev set"
        yield f"{dev}, so the sweep chooses without labels from the new domain."
    else:
        dev = "--dev" if data.dev else "a tenth of --data"
        yield f"Trials are compared on {dev}{', and the export learns that too' * config.refit}."
    yield from _about_the_labels(config.model.keep_labels, sets)
    if (only_learns or config.choose_by == "unlabeled") and not data.test:
        yield "Without --test, the sweep cannot tell how good the model is in the new domain."


def about_the_space(design: Design, space: Space) -> Iterator[str]:
    config, sweep = space.default, space.sweep
    trials = f"about {design.trials} trials" if sweep.hours else counted(sweep.trials, "trial")
    work = [f"{trials} of {config.model.encoder}"]
    if sweep.confirms:
        work.append("a confirmation on fresh seeds")
    if config.distill.enabled:
        work.append(counted(len(config.distill.students), "distilled student"))
    yield f"The space has {', then '.join(work)}."
    if design.train_dialogues:
        share = design.train_dialogues / design.facts.train.dialogues
        yield f"There is time to train on {share:.0%} of --data. More --hours uses more of it."
    no_room = "there is too little time" if design.facts.can_search else "nothing can be searched"
    left_out: dict[str, list[str]] = {}
    for part in (each for each in get_args(Part) if each not in design.parts):
        reason = ruled_out(design.facts, part) or no_room
        left_out.setdefault(reason, []).append(_SPELLED_OUT[part])
    for reason, names in left_out.items():
        remedy = " --whole-space puts that back." * (reason != NEEDS_TURN_LABELS)
        listed = " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
        yield f"It leaves out {listed}, as {reason}.{remedy}"
    if "pretraining" in design.parts and design.facts.language == "other":
        yield "It leaves out PMO, as verbs are only found in English and Chinese."


def about_the_time(design: Design, space: Space) -> Iterator[str]:
    machine, seconds, hours = design.machine, seconds_of(design), design.hours
    hardware = counted(machine.gpus or machine.cores, "GPU" if machine.gpus else "idle core")
    unsized = set(space.origin.overridden) - {"model.encoder", "model.layers"}
    is_changed = any(key.partition(".")[0] in _SIZED_BLOCKS for key in unsized)
    caveat = ", apart from what --set changes" if is_changed else ""
    is_filled = space.sweep.hours and design.trials < MOST_TRIALS
    expected = max(seconds, 3600 * hours) if is_filled else seconds
    yield f"It should take about {duration(expected)} on {hardware}{caveat}."
    if design.trials < (wanted := max((TRIALS_FOR[part] for part in design.parts), default=0)):
        yield f"Comparing all the parts of this space takes {wanted} trials, and so more --hours."
    if seconds > 3600 * hours:
        yield f"A shorter sweep would not train a model that works, and --hours {hours:g} is less."
    elif design.trials == MOST_TRIALS:
        yield f"The search ends early, at {MOST_TRIALS} trials. Less time or hardware would do."
    elif not (space.sweep.confirms or space.default.is_refitted):
        yield (
            "There is no time to train the winner again on fresh seeds, so the sweep will not say "
            "whether it beats the defaults. More --hours adds that."
        )
