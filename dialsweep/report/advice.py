"""The few things that the record says are worth doing next, each with its command."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from dialsweep.config.distributions import BY_ENCODER, is_distribution
from dialsweep.core.dialogue import Json
from dialsweep.record import offers
from dialsweep.record.model import OUT_OF_TIME, Dimension, Record, Run
from dialsweep.report import analysis, words
from dialsweep.report.commands import Commands
from dialsweep.report.config import config_tree, with_paths
from dialsweep.report.importance import Influence, influences
from dialsweep.report.ranges import Setting, in_order, widened

MOST_SHOWN = 3
DEFAULT_EPOCHS, DEFAULT_LR = 4, 3e-5
"""The defaults of `train.epochs` and `train.lr`, which cannot be imported without torch."""
WORTHWHILE = 0.01
"""A gain of less than one point is not worth another sweep."""
_FEWEST_LABELS_GAINED = 5  # fewer of dev's labels than this come and go by chance
FINE_ENOUGH = 0.02
"""A dev set that measures a score to within this is large enough to choose by."""
TURNS_TO_LABEL = 50
_FEWEST_TRIALS = 8
_MOST_ADDED = 40  # trials, when a range is widened
_EPOCHS, _LR = "train.epochs", "train.lr"


@dataclass(frozen=True)
class Advice:
    kind: str
    title: str
    reason: str
    commands: tuple[str, ...]
    """They are to be run in this order."""


def _points(difference: float) -> str:
    return f"{100 * difference:.1f} points"


def _supports(run: Run) -> list[int]:
    """How often each label occurs in the dev set, for those that do."""
    return [each["support"] for each in run.labels.values() if each["support"]]


def _spelt(dimension: Dimension) -> Json:
    """The range as a space spells it."""
    if dimension.by_encoder:
        return {BY_ENCODER: {name: _spelt(each) for name, each in dimension.by_encoder.items()}}
    default = {} if dimension.default is None else {"default": dimension.default}
    return {dimension.kind: dimension.values} | default


class _Adviser:
    """Holds the rules. Each yields nothing, or the advice that its evidence supports."""

    def __init__(self, record: Record, commands: Commands, found: Sequence[Influence]) -> None:
        self._record = record
        self._commands = commands
        self._influences = found
        self._data = record.space.get("data") or {}

    def after_failure(self) -> Iterator[Advice]:
        record = self._record
        errors = Counter(trial.error for trial in record.trials if trial.error)
        error = next((text for text, _ in errors.most_common(1)), "no trial could start")
        if "learning rate" not in error:
            reason = f"The most frequent one was: {words.sentence(error)}"
            reason += " Add a --set KEY=VALUE that mends it, and start again."
            yield Advice(
                "mend", "Mend the error.", reason, (self._commands.new_sweep("again", {}),)
            )
            return
        trees = (config_tree(record, trial, self._commands.folder) for trial in record.trials)
        lowest = min((tree.get("train") or {}).get("lr", DEFAULT_LR) for tree in trees)
        high = float(f"{min(lowest / 10, 1e-3):.1g}")
        rates = (
            high if record.search == "grid" else {"loguniform": [float(f"{high / 30:.1g}"), high]}
        )
        command = self._commands.new_sweep("slower", {_LR: rates})
        reason = f"Training diverged, even at a rate of {words.short_value(lowest)}."
        yield Advice("mend", "Lower the learning rate.", reason, (command,))

    def unfinished(self) -> Iterator[Advice]:
        record, commands = self._record, self._commands
        if record.state == "running":
            reason = "The sweep is still running, and its scores may change."
            yield Advice("wait", "Wait for the end.", reason, (commands.on_folder("status"),))
            return
        if record.state == "interrupted":
            reason = "The sweep was interrupted. It goes on from where it stopped."
        elif len(record.trials) < record.asked:
            reason = f"Time ran out after {len(record.trials)} of the {record.asked} trials."
        elif failed := [each.title for each in record.entries.values() if each.can_retry]:
            reason = (
                f"A job ({failed[0]}) failed for a cause outside the sweep, and is tried again."
            )
        else:
            return
        yield Advice("resume", "Resume the sweep.", reason, (commands.resume(),))

    def put_off(self) -> Iterator[Advice]:
        if titles := [each.title for each in self._record.results if each.error == OUT_OF_TIME]:
            reason = f"The time ran out before {', '.join(titles)}. Finished work is kept."
            yield Advice("resume", "Run the sweep again.", reason, (self._commands.resume(),))

    def distil(self) -> Iterator[Advice]:
        record, result = self._record, self._record.baseline_comparison
        has_students = any(each.role == "model" for each in record.results)
        if (
            result
            and result.verdict != "better"
            and self._data.get("unlabeled")
            and not has_students
        ):
            reason = (
                f"The winner does not beat the {result.baseline} baseline. A student learns from "
                "both of them on the unlabelled turns, and no trial is run again."
            )
            command = self._commands.resume({"distill.enabled": True})
            yield Advice("distil", "Train a student.", reason, (command,))

    def _wider_key(self, setting: Setting, wider: Dimension) -> Json:
        """The value for --set. A released record holds the default only as trial 0's value."""
        spanning = self._record.dimensions[setting.key]
        if setting.encoder:
            own = {**spanning.by_encoder, setting.encoder: wider}
            return _spelt(spanning.model_copy(update={"by_encoder": own}))
        default = self._record.trials[0].params.get(setting.key, wider.default)
        return _spelt(wider.model_copy(update={"default": default}))

    def widen(self) -> Iterator[Advice]:
        """Early scores fit the curve, so the best complete trial has to agree with it."""
        record = self._record
        for each in self._influences:
            setting, end = each.setting, each.best_end
            best = next(filter(setting.applies_to, record.ranked()), None)
            if not (end and best and (wider := widened(setting.dimension, end))):
                continue
            if abs(setting.position(best) - (end == "high")) > 1 / 3:
                continue
            old, new = (in_order(dimension) for dimension in (setting.dimension, wider))
            at, name = (-1 if end == "high" else 0), setting_name(setting)
            reason = (
                f"The best scores lie at the {'top' if end == 'high' else 'bottom'} of its range, "
                f"{words.short_value(old[0])} to {words.short_value(old[-1])}. "
                f"This goes on to {words.short_value(new[at])}"
                + ("." if self._commands.on_cluster else ", and keeps the finished trials.")
            )
            overrides = {setting.key: self._wider_key(setting, wider)}
            trials = len(record.trials) + min(
                max(_FEWEST_TRIALS, len(record.trials) // 2), _MOST_ADDED
            )
            command = self._commands.new_sweep("wider", overrides, trials)
            yield Advice("widen", f"Widen the range of {name}.", reason, (command,))

    def _doubled_epochs(self) -> Any:
        """None if the epochs are searched, since a wider range is then the answer."""
        if dimension := self._record.dimensions.get(_EPOCHS):
            own = dimension.by_encoder
            if not own or any(len(each.values) > 1 for each in own.values()):
                return None
            return {BY_ENCODER: {name: 2 * each.values[0] for name, each in own.items()}}
        tree = config_tree(self._record, self._record.trials[0], self._commands.folder)
        epochs = (tree.get("train") or {}).get("epochs", DEFAULT_EPOCHS)
        return None if is_distribution(epochs) else 2 * epochs

    def train_longer(self) -> Iterator[Advice]:
        """One run's last step up may be luck, so this takes the mean of several runs."""
        record, runs = self._record, analysis.winners_runs(self._record)
        runs, whose = (runs, "winner") if len(runs) > 2 else (record.ranked()[:3], "best trials")
        late = max(1, record.evaluations // 4)
        if (
            min(len(run.scores) for run in runs) <= late + 1
            or (epochs := self._doubled_epochs()) is None
        ):
            return
        gain = fmean(run.scores[-1] - record.criterion.best(run.scores[:-late]) for run in runs)
        labels = sum(_supports(record.ranked()[0])) if record.choose_by == "dev" else 0
        if gain >= max(WORTHWHILE, _FEWEST_LABELS_GAINED / labels if labels else 0):
            reason = (
                f"The {whose} still gained {_points(gain)} in the last "
                f"{late / record.evaluations:.0%} of training. This doubles the epochs, and tries "
                "the defaults and the best configs again."
            )
            command = self._commands.new_sweep("longer", {_EPOCHS: epochs}, min(record.asked, 4))
            yield Advice("longer", "Train for longer.", reason, (command,))

    def more_trials(self) -> Iterator[Advice]:
        record, count = self._record, len(self._record.trials)
        if record.search_closed or not record.dimensions:
            return
        best, start = record.ranked()[0], count - max(1, count // 4)
        earlier = next((trial for trial in record.ranked() if trial.trial < start), None)
        gain = (best.score or 0) - (earlier.score or 0) if earlier else 0
        if count < _FEWEST_TRIALS:
            reason = f"With {words.counted(count, 'trial')}, most of the space is untried."
        elif gain >= WORTHWHILE and (record.best and record.best.trial >= start):
            reason = (
                f"The last quarter of the trials still raised the best score by {_points(gain)}."
            )
        else:
            return
        command = self._commands.resume(trials=max(2 * count, 2 * _FEWEST_TRIALS))
        yield Advice("trials", "Run more trials.", reason, (command,))

    def label_the_new_domain(self) -> Iterator[Advice]:
        record, commands = self._record, self._commands
        if not record.held_out and record.choose_by == "dev":
            return
        table = None
        has_turn_labels = bool(offers.baselines(record))
        if has_turn_labels and self._data.get("unlabeled"):
            known = _listed(with_paths(self._data.get("target"), record, commands.folder))
            table = f"ask-{len(known) + 1}.csv" if known else "ask.csv"
            ask = commands.on_folder("suggest", "--count", str(TURNS_TO_LABEL), "--to", table)
            overrides = {"data.target": [*known, table] if known else table}
            amount, so_far = "a few", "No label of the new domain had a say in the choice."
            if known:
                amount = "more"
                so_far = (
                    "Every run trained on the turns that you labelled. A score from the old domain "
                    "cannot show what they gained, and may even fall."
                )
            reason = (
                f"{so_far} The first command picks {TURNS_TO_LABEL} turns, and its guesses there "
                "show which labels the model gets wrong. Fill them in, and the second command "
                "trains on them."
            )
            both = ask, commands.new_sweep("labelled", overrides)
            yield Advice("suggest", f"Label {amount} turns of the new domain.", reason, both)
        if words.has_no_verdict(record):
            reason = (
                "Only a test set can say whether the model beats the defaults and the baseline "
                "there. Label about 200 turns that are drawn at random, and save them as "
                "test.jsonl."
            )
            if table:
                reason += f" If you have filled in {table}, add its --set data.target from above."
            command = commands.new_sweep("tested", {"data.test": "test.jsonl"})
            yield Advice("test", "Label a test set.", reason, (command,))
        elif record.choose_by == "dev" and self._data.get("unlabeled"):
            reason = (
                "The dev set is from the source domain. Label some dialogues of the new one, and "
                "save them as dev.jsonl."
            )
            command = commands.new_sweep("new-dev", {"data.dev": "dev.jsonl"})
            yield Advice("dev", "Label a dev set.", reason, (command,))

    def _two_best(self) -> list[tuple[Run, float]]:
        record = self._record
        arms = record.confirmation.finalists if record.confirmation else []
        if len(arms) > 1:
            return [(record.trials[arm.trial], fmean(arm.scores)) for arm in arms[:2]]
        return [(trial, trial.score or 0.0) for trial in record.ranked()[:2]]

    def label_more_dev(self) -> Iterator[Advice]:
        """The margin is the 95% one of a share, with each of the dev set's labels as a draw."""
        record, two = self._record, self._two_best()
        if record.choose_by != "dev" or len(two) < 2:
            return
        (first, score), (second, other) = two
        if not (counts := _supports(first)):
            return
        # A macro mean weighs each label alike, so the rarest labels decide how exact it is.
        draws = sum(counts) if record.metric == "f1" else len(counts) / fmean(1 / n for n in counts)
        margin = 1.96 * math.sqrt(score * (1 - score) / draws)
        if margin <= FINE_ENOUGH or score - other >= margin:
            return
        key = "data.train" if record.held_out else "data.dev"
        known = _listed(with_paths(self._data.get(key[5:]), record, self._commands.folder))
        reason = (
            f"The dev set cannot tell trials {first.trial} and {second.trial} apart: they differ "
            f"by {_points(abs(score - other))}, and its {sum(counts):,} labels measure a score to "
            f"about ±{100 * margin:.1f}. It takes {(margin / FINE_ENOUGH) ** 2:.1f} times as many "
            f"to reach ±{100 * FINE_ENOUGH:.0f}. Save the new dialogues as more.jsonl."
        )
        command = self._commands.new_sweep("more-labels", {key: [*known, "more.jsonl"]})
        yield Advice("label", "Label more dialogues.", reason, (command,))

    def confirm(self) -> Iterator[Advice]:
        """A student that beats the baseline is worth using, whether or not the search gained."""
        record, model = self._record, offers.exported(self._record)
        is_winner = model is not None and model.name == offers.WINNER
        is_open = record.best and record.best.trial and not record.finalists
        if is_open and is_winner and not words.has_no_verdict(record):
            reason = "Its lead over the defaults is from one seed, and may be luck."
            command = self._commands.resume({"sweep.confirm": {"finalists": 1, "seeds": 3}})
            yield Advice("confirm", "Confirm the winner on fresh seeds.", reason, (command,))

    def for_a_grid(self) -> Iterator[Advice]:
        if len({trial.seed for trial in self._record.trials}) < 3:
            reason = "With fewer than three seeds, a difference between rows may be luck."
            command = self._commands.resume({"sweep.seeds": 3})
            yield Advice("seeds", "Run more seeds.", reason, (command,))
        command = self._commands.on_folder("status", "--format", "latex")
        yield Advice("table", "Take the table.", "It also comes as --format csv.", (command,))

    def stop(self) -> Advice:
        record, commands = self._record, self._commands
        if (result := record.baseline_comparison) and words.loses_to_baseline(record):
            reason = (
                "More of the same search is unlikely to close the gap. Look at the errors, and "
                "then try another encoder or more labels."
            )
            title = f"Do not prefer this model to the {result.baseline} baseline."
            return Advice("errors", title, reason, (commands.on_folder("report", "--examples"),))
        reason = (
            "Nothing in the record points to a gain from a wider range, longer training or more "
            "trials."
        )
        return Advice("stop", "Stop here, and use the model.", reason, (commands.export(),))


def _listed(sources: str | list[str] | None) -> list[str]:
    return [sources] if isinstance(sources, str) else list(sources or ())


def setting_name(setting: Setting) -> str:
    encoder = f" for {words.short_encoder(setting.encoder)}" if setting.encoder else ""
    return words.short_key(setting.key) + encoder


def what_next(
    record: Record, commands: Commands, found: Sequence[Influence] | None = None
) -> list[Advice]:
    """At least one piece of advice, with the most promising first.

    `found` saves a caller that already has the `influences` from working them out twice.
    """
    adviser = _Adviser(record, commands, influences(record) if found is None else found)
    if record.state == "failed":
        return list(adviser.after_failure())
    unfinished = list(adviser.unfinished())
    if record.state != "finished":
        return unfinished
    if put_off := list(adviser.put_off()):
        return put_off
    if record.search == "grid":
        return [*unfinished, *adviser.for_a_grid()]
    wider = list(adviser.widen())
    advice = [
        *wider[:1],
        *adviser.label_the_new_domain(),
        *wider[1:],
        *adviser.distil(),
        *adviser.train_longer(),
        *(unfinished or adviser.more_trials()),
        *adviser.label_more_dev(),
        *adviser.confirm(),
    ]
    return advice[:MOST_SHOWN] or [adviser.stop()]
