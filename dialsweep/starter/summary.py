"""Tells the user what `init` chose, and what the sweep will and will not be able to say."""

from collections.abc import Iterator, Mapping

from dialsweep.config.space import Space
from dialsweep.data.dialogue_set import DialogueSet, text_key
from dialsweep.starter.sizing import SizedSweep

_SIZED_BLOCKS = ("model", "pretrain", "train", "distill", "sweep")
_ENOUGH_FOR_DEV = 400


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _about_the_sets(space: Space, sets: Mapping[str, DialogueSet]) -> Iterator[str]:
    reserved = {key for name in sets.keys() & {"dev", "test"} for key in sets[name].ids}
    raw = sets.get("unlabeled", ()) if reserved else ()
    if repeated := sum(text_key(dialogue) in reserved for dialogue in raw):
        name = ", ".join(space.default.data.unlabeled or ())
        yield f"{_count(repeated, 'dialogue')} of {name} will be left out, being in dev or test."
    if few := sets.get("target"):
        turns = _count(few.labeled_turns, "labelled turn")
        yield f"Every run will also train on {turns} of the new domain."
    if space.default.choose_by == "unlabeled":
        dev = "The dev set is taken to be from the old domain"
        if "dev" not in sets:
            dev = "A tenth of --data serves as the dev set"
        yield f"{dev}, so the sweep chooses without labels from the new domain."
        if "test" not in sets:
            yield "Without --test, it cannot say how well the model does there."
    elif "dev" not in sets:
        yield "Without --target or --dev, runs are compared on a tenth of --data."
    elif "unlabeled" in sets and not few and sets["dev"].labeled_turns >= 2 * _ENOUGH_FOR_DEV:
        yield (
            "No run trains on dev, and labels of the new domain gain most when they are trained "
            f"on. About {_ENOUGH_FOR_DEV} turns are enough for dev, and --few takes the rest."
        )


def _about_the_time(plan: SizedSweep, space: Space, hours: float) -> Iterator[str]:
    machine, config = plan.machine, space.default
    minutes = max(1, round(plan.seconds / 60))
    hardware = _count(machine.gpus or machine.cores, "idle GPU" if machine.gpus else "idle core")
    work = [f"{_count(space.sweep.trials, 'trial')}, starting with {config.model.encoder}"]
    if space.sweep.confirms:
        work.append("a confirmation on fresh seeds")
    if config.distill.enabled:
        work.append(_count(len(config.distill.students), "student"))
    yield f"The space has {', then '.join(work)}."
    is_changed = any(key.partition(".")[0] in _SIZED_BLOCKS for key in space.origin.overridden)
    caveat = ", apart from what --set changes" if is_changed else ""
    yield f"It should take about {_count(minutes, 'minute')} on {hardware}{caveat}."
    if plan.seconds > 3600 * hours:
        yield f"That is the shortest sweep there is for this data, and --hours {hours:g} is less."
    elif not space.sweep.confirms:
        yield (
            "There is no time to train the winner again on fresh seeds, so the sweep will not say "
            "whether it beats the defaults. More --hours adds that."
        )


def summary(
    plan: SizedSweep, space: Space, sets: Mapping[str, DialogueSet], hours: float
) -> Iterator[str]:
    yield from _about_the_sets(space, sets)
    yield from _about_the_time(plan, space, hours)
