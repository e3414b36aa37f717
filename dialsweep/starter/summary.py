"""Tells the user what `init` chose, and what the sweep will and will not be able to say."""

from collections.abc import Iterator

from dialsweep.config.space import Space
from dialsweep.data.folds import NEVER, make_folds
from dialsweep.data.sets import Sets
from dialsweep.report.words import counted, duration, never_held_out_line
from dialsweep.starter.sizing import SizedSweep

_SIZED_BLOCKS = ("model", "pretrain", "train", "adapt", "distill", "sweep")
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
    noun = sets.nouns.label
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


def about_the_time(plan: SizedSweep, space: Space, hours: float) -> Iterator[str]:
    machine, config = plan.machine, space.default
    hardware = counted(machine.gpus or machine.cores, "idle GPU" if machine.gpus else "idle core")
    work = [f"{counted(space.sweep.trials, 'trial')}, starting with {config.model.encoder}"]
    if space.sweep.confirms:
        work.append("a confirmation on fresh seeds")
    if config.distill.enabled:
        work.append(counted(len(config.distill.students), "distilled student"))
    yield f"The space has {', then '.join(work)}."
    if plan.train_dialogues:
        share = plan.train_dialogues / plan.facts.train.dialogues
        yield f"There is time to train on {share:.0%} of --data. More --hours uses more of it."
    is_changed = any(key.partition(".")[0] in _SIZED_BLOCKS for key in space.origin.overridden)
    caveat = ", apart from what --set changes" if is_changed else ""
    yield f"It should take about {duration(plan.seconds)} on {hardware}{caveat}."
    if plan.seconds > 3600 * hours:
        yield f"That is the shortest sweep there is for this data, and --hours {hours:g} is less."
    elif not (space.sweep.confirms or config.is_refitted):
        yield (
            "There is no time to train the winner again on fresh seeds, so the sweep will not say "
            "whether it beats the defaults. More --hours adds that."
        )
