"""The few things that the record says are worth doing next, each with its command."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from dialsweep.config.distributions import BY_ENCODER, Distribution
from dialsweep.config.space import Space
from dialsweep.config.stored import stored_space
from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError
from dialsweep.record import offers
from dialsweep.record.configs import config_of
from dialsweep.record.model import Record
from dialsweep.report import verdicts, words
from dialsweep.report.commands import Commands
from dialsweep.report.importance import Influence, influences
from dialsweep.report.ranges import in_order, widened

MOST_SHOWN = 3
WORTHWHILE = 0.01
"""A gain of less than one point is not worth another sweep."""
_FEWEST_TRIALS = 8
_WEAK = 0.5  # a label's F1
_ENOUGH_TO_TELL = 5  # of its examples
_MOST_WEAK = 8


@dataclass(frozen=True)
class Advice:
    """One next step, with the commands that take it, in their order."""

    kind: str
    title: str
    reason: str
    commands: tuple[str, ...]


def more_trials(count: int) -> int:
    """How many trials in all to advise after `count`: as many again, but from 8 to 40 more."""
    return count + min(max(_FEWEST_TRIALS, count), 40)


def _as_written(each: Distribution) -> Json:
    if each.by_encoder:
        return {BY_ENCODER: {name: _as_written(own) for name, own in each.by_encoder.items()}}
    return {each.kind: list(each.values), "default": each.default}


class _Adviser:
    """Holds the rules. Each yields nothing, or the advice that its evidence supports."""

    def __init__(self, record: Record, commands: Commands) -> None:
        self._record = record
        self._commands = commands

    def _open(self, overrides: Json | None = None) -> Space:
        record = self._record
        return stored_space(record.space, self._commands.folder, record.last_folder, overrides)

    @cached_property
    def _space(self) -> Space:
        return self._open()

    def after_failure(self) -> Advice:
        record, commands = self._record, self._commands
        errors = Counter(trial.error for trial in record.trials if trial.error)
        error = next((text for text, _ in errors.most_common(1)), "no trial could start")
        if "learning rate" not in error:
            reason = f"{words.sentence(error)} Add a --set KEY=VALUE that fixes it."
            return Advice("mend", "Fix the error.", reason, (commands.new_sweep("again", {}),))
        configs = [self._space.row(t.row).config(t.params) for t in record.trials]
        lowest = min(min(each.train.lr, each.adapting.lr) for each in configs)
        high = float(f"{min(lowest / 10, 1e-3):.1g}")
        rates = (
            high if record.search == "grid" else {"loguniform": [float(f"{high / 30:.1g}"), high]}
        )
        keys = ["train.lr", *["adapt.lr"] * any(each.adapt.enabled for each in configs)]
        command = commands.new_sweep("slower", dict.fromkeys(keys, rates))
        reason = f"Training diverged, even at a rate of {words.short_value(lowest)}."
        return Advice("mend", "Lower the learning rate.", reason, (command,))

    def unfinished(self) -> Iterator[Advice]:
        record, commands = self._record, self._commands
        if record.state == "running":
            reason = "The sweep is still running, and its scores may change."
            yield Advice("wait", "Wait for the end.", reason, (commands.on_folder("status"),))
            return
        if record.state == "interrupted":
            reason = "The sweep was interrupted. It goes on from where it stopped."
        elif put_off := record.put_off:
            reason = f"Time ran out before {', '.join(put_off)}. Finished work is kept."
        elif len(record.trials) < record.asked:
            reason = f"Time ran out after {len(record.trials)} of the {record.asked} trials."
        elif failed := [each.title for each in record.entries.values() if each.can_retry]:
            reason = f"A cause outside the sweep stopped {failed[0]}, which will be tried again."
        else:
            return
        yield Advice("resume", "Resume the sweep.", reason, (commands.resume(),))

    def refit(self) -> Iterator[Advice]:
        config = self._space.default
        can_set_limit = config.data.unlabeled or not config.model.reject
        if config.data.dev and config.choose_by == "dev" and not config.refit and can_set_limit:
            reason = (
                "The model has never learnt dev's labels. With `refit` it learns them after the "
                "search, and the sweep estimates its score."
            )
            command = self._commands.new_sweep("refit", {"refit": True})
            yield Advice("refit", "Train on the dev set too.", reason, (command,))

    def widen(self, influence: Influence) -> Iterator[Advice]:
        """Early scores fit the curve, so the best complete trial has to agree with it."""
        record, setting, end = self._record, influence.setting, influence.best_end
        best = next(filter(setting.applies_to, record.ranked()), None)
        if not (end and best and (values := widened(setting, end))):
            return
        whole = self._space.dimensions[setting.key]
        own = {
            name: replace(each, values=tuple(values)) if setting.encoder in (None, name) else each
            for name, each in whole.by_encoder.items()
        }
        wider = {setting.key: _as_written(replace(whole, values=tuple(values), by_encoder=own))}
        try:
            self._open(wider)
        except InputError:  # the schema allows no value beyond that end
            return
        if abs(setting.position(best) - (end == "high")) <= 1 / 3:
            old = [words.short_value(value) for value in in_order(setting.dimension)]
            reason = (
                f"The best scores lie at the {'top' if end == 'high' else 'bottom'} of its range, "
                f"{old[0]} to {old[-1]}. "
                f"This goes on to {words.short_value(values[-1 if end == 'high' else 0])}"
                + ("." if self._commands.on_cluster else ", and keeps the finished trials.")
            )
            command = self._commands.new_sweep("wider", wider, more_trials(len(record.trials)))
            yield Advice("widen", f"Widen the range of {setting.name}.", reason, (command,))

    def search_on(self) -> Iterator[Advice]:
        record, count = self._record, len(self._record.trials)
        if record.search_closed or not record.dimensions:
            return
        best, start = record.ranked()[0], count - max(1, count // 4)
        earlier = next((trial for trial in record.ranked() if trial.trial < start), None)
        gain = (best.score or 0) - (earlier.score or 0) if earlier else 0
        if count < _FEWEST_TRIALS:
            reason = f"With {words.counted(count, 'trial')}, most of the space is untried."
        elif gain >= WORTHWHILE and (record.best and record.best.trial >= start):
            reason = f"The last quarter of the trials still gained {words.percent(gain)} points."
        else:
            return
        command = self._commands.resume(trials=more_trials(count))
        yield Advice("trials", "Run more trials.", reason, (command,))

    def label_the_new_domain(self) -> Iterator[Advice]:
        record, commands, data = self._record, self._commands, self._space.default.data
        turns, known = f"{record.nouns.turn}s", data.target or []
        is_blind = bool(data.unlabeled) and verdicts.is_of_old_domain(record)
        is_open = verdicts.has_no_verdict(record) or (
            verdicts.is_rough(record) and not record.held_out
        )
        if is_blind or is_open:
            key = "dev" if data.dev and record.choose_by == "dev" else "target"
            given = getattr(data, key) or []
            file = f"labelled-{len(given) + 1}.jsonl" if given else "labelled.jsonl"
            changes: Json = {f"data.{key}": [*given, file]}
            if key == "target" and record.choose_by != key:
                changes |= {"choose_by": key, "adapt.enabled": True}
                changes |= {"data.dev": None} if data.dev else {}
            reason = (
                f"Label about 200 of its {turns}, drawn at random, and save them as {file}. They "
                "then choose the winner, estimate its score, and are learnt."
            )
            command = commands.new_sweep("measured", changes)
            yield Advice("label", "Label a sample of the new domain.", reason, (command,))
        if is_blind and any(each.name == "linear" for each in offers.baselines(record)):
            table = f"ask-{len(known) + 1}.csv" if known else "ask.csv"
            reason = (
                f"The first command picks 50 {turns}. Label them, and the second trains on them. "
                "A score from the old domain cannot show what that gains."
            )
            ask = commands.on_folder("suggest", "--count", "50", "--to", table)
            train = commands.new_sweep("labelled", {"data.target": [*known, table]})
            yield Advice("suggest", f"Label only the hardest {turns}.", reason, (ask, train))

    def stop(self) -> Advice:
        """A good score in all can hide a label that does not work."""
        model = offers.exported(self._record)
        labels = model.label_scores()[1] if model else {}
        weak = [
            f"{name} (F1 {words.percent(each['f1'])})"
            for name, each in labels.items()
            if each["f1"] < _WEAK and each["support"] >= _ENOUGH_TO_TELL
        ]
        title = "Stop here, and use the model."
        reason = "Nothing points to a gain from a wider range or more trials."
        if weak:
            title = f"Stop here, but do not rely on {words.counted(len(weak), 'weak label')}."
            named = ", ".join(weak[:_MOST_WEAK]) + " and the rest" * (len(weak) > _MOST_WEAK)
            reason += f" More labelled examples may mend {named}."
        return Advice("stop", title, reason, (self._commands.export(),))

    def for_a_grid(self) -> Advice:
        if len({trial.seed for trial in self._record.trials}) < 3:
            reason = "With fewer than three seeds, a difference between rows may be luck."
            command = self._commands.resume({"sweep.seeds": 3})
            return Advice("seeds", "Run more seeds.", reason, (command,))
        command = self._commands.on_folder("status", "--format", "latex")
        return Advice("table", "Take the table.", "It also comes as --format csv.", (command,))

    def catch_up(self) -> Iterator[Advice]:
        """A model that a baseline beats has most often had too few steps."""
        record, commands, model = self._record, self._commands, offers.exported(self._record)
        if not (model and record.best and (lost := verdicts.losses(record))):
            return
        rivals = " or to ".join(words.baseline_title(each.baseline, model) for each in lost)
        reason = "Look at its errors, and then try another encoder or more labels."
        command = commands.on_folder("report", "--examples")
        yield Advice("errors", f"Do not prefer this model to {rivals}.", reason, (command,))
        best = config_of(commands.folder, record, record.best)
        key = "adapt.steps" if best.adapt.enabled else "train.epochs"
        doubled = 2 * (best.adapt.steps if best.adapt.enabled else best.train.epochs)
        reason = f"It may have had too few steps. This doubles {key}."
        command = commands.new_sweep("longer", {key: doubled}, min(record.asked, 4))
        yield Advice("longer", "Train for longer.", reason, (command,))


def what_next(record: Record, commands: Commands) -> list[Advice]:
    """At least one piece of advice, with the most promising first."""
    adviser = _Adviser(record, commands)
    if record.state == "failed":
        return [adviser.after_failure()]
    unfinished = list(adviser.unfinished())
    if record.state != "finished" or record.put_off:
        return unfinished
    if record.search == "grid":
        return [*unfinished, adviser.for_a_grid()]
    wider = (advice for each in influences(record) for advice in adviser.widen(each))
    advice = [
        *adviser.catch_up(),
        *islice(wider, 1),
        *adviser.label_the_new_domain(),
        *(unfinished or adviser.search_on()),
    ]
    refit = list(adviser.refit())
    return advice[: MOST_SHOWN - len(refit)] + refit or [adviser.stop()]
