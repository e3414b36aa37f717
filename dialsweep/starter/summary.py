"""Tells the user what `init` chose, and what the sweep will and will not be able to say."""

from collections.abc import Iterator

from dialsweep.config.space import Space
from dialsweep.data.sets import Sets
from dialsweep.report.words import counted, duration
from dialsweep.starter.sizing import SizedSweep

_SIZED_BLOCKS = ("model", "pretrain", "train", "distill", "sweep")
_ENOUGH_FOR_DEV = 400


def about_the_sets(space: Space, sets: Sets) -> Iterator[str]:
    data, turn = space.default.data, sets.nouns.turn
    if sets.target:
        turns = counted(sets.target.labeled_turns, f"labelled {turn}")
        yield f"Every run will also train on {turns} of the new domain."
    if space.default.choose_by == "unlabeled":
        dev = "The dev set is taken to be from the old domain"
        if not data.dev:
            dev = "A tenth of --data serves as the dev set"
        yield f"{dev}, so the sweep chooses without labels from the new domain."
        if not data.test:
            yield "Without --test, it cannot say how well the model does there."
    elif not data.dev:
        yield "Without --target or --dev, runs are compared on a tenth of --data."
    elif sets.unlabeled and not sets.target and sets.dev.labeled_turns >= 2 * _ENOUGH_FOR_DEV:
        yield (
            "No run trains on dev, and labels of the new domain gain most when they are trained "
            f"on. About {_ENOUGH_FOR_DEV} {turn}s are enough for dev, and --few takes the rest."
        )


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
    elif not space.sweep.confirms:
        yield (
            "There is no time to train the winner again on fresh seeds, so the sweep will not say "
            "whether it beats the defaults. More --hours adds that."
        )
