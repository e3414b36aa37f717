"""Says whether a new model is better than an old one, on the same labelled turns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from scipy import stats

from dialsweep.batches.shards import Ints
from dialsweep.core.dialogue import Dialogue, Json
from dialsweep.core.scoring import Item, Metric, Tally, f1
from dialsweep.data.copies import Originals, Wordings, wording, wordings
from dialsweep.data.label_names import Label, folded
from dialsweep.data.sets import TRAINED_KEYS
from dialsweep.messages.errors import InputError
from dialsweep.messages.progress import counting, warn
from dialsweep.models.mistakes import in_words, judged
from dialsweep.models.running import Runner
from dialsweep.readers import ReadOptions, read_dialogues
from dialsweep.search.interval import paired_interval, verdict_of
from dialsweep.settings import listed
from dialsweep.stages.labeler import Place, place_of
from dialsweep.tasks import TASKS

COLUMNS = ["change", "dialogue_id", "turn", "speaker", "text", "right", "old", "new", "turn_before"]
_FALSE_ALARMS = 0.05
_FEWEST_CHANGES = 5  # with fewer changed dialogues, a permutation test can never reach 5%
_SHUFFLES = 4000

Items = Mapping[Item, str]
"""Some labels and spans of one example, each with the words that show it."""


@dataclass(frozen=True)
class Answer:
    """What is right for one example, and what one model gave it."""

    gold: Items
    given: Items

    @property
    def is_right(self) -> bool:
        return self.gold.keys() == self.given.keys()


def learnt_turns(folder: Path, options: ReadOptions, dialogues: list[Dialogue]) -> int | None:
    """How many of the labelled turns stand in the files that a model was trained on.

    Only the config.yaml of an export names those. Without it, or without them, this is None.
    """
    originals, copied = Originals(dialogues), defaultdict[Wordings, set[str]](set)
    try:
        tree = yaml.safe_load((folder.parent / "config.yaml").read_bytes())
        keys = [*TRAINED_KEYS, *["dev"] * bool(tree.get("refit"))]
        for name in (name for key in keys for name in listed(tree["data"].get(key) or [])):
            for each in read_dialogues(str((folder.parent / name).resolve(strict=True)), options):
                for original, shared in originals.copied_in(each):
                    copied[original] |= shared
    except (OSError, InputError, yaml.YAMLError, AttributeError, KeyError, TypeError):
        return None
    learnt = ((turn, copied[wordings(each)]) for each in dialogues for turn in each.turns)
    return sum(turn.is_labeled and wording(turn) in shared for turn, shared in learnt)


def _answers(
    runner: Runner, dialogues: list[Dialogue], spellings: dict[Label, str], turn_head: str
) -> dict[Place, Answer]:
    """Labels that differ only in case get the first spelling that was seen, as `spellings` notes.

    The labels of whole turns get the group `turn_head`, whatever the model's task calls them.
    """
    model, answers = runner.model, {}

    def shared(item: Item) -> Item:
        group = turn_head if model.turn_head and item.group == model.turn_head.name else item.group
        label = spellings.setdefault(folded((group, item.label)), item.label)
        return item._replace(group=group, label=label)

    for row, said in judged(runner, counting(dialogues, "Predicting")):
        shown = in_words(model, dialogues[row.dialogue], row, said)
        parts = ({shared(item): shown[item] for item in each} for each in (said.gold, said.items))
        answers[place_of(row)] = Answer(*parts)
    return answers


def _completed(own: Answer | None, other: Answer | None) -> Answer:
    """A model misses what only the other one can give: a speaker's labels, or a kind of label."""
    own, other = own or Answer({}, {}), other or Answer({}, {})
    groups = {item.group for item in own.gold}
    lacking = {i: words for i, words in other.gold.items() if i.group not in groups}
    return Answer({**own.gold, **lacking}, own.given)


def _difference(old: Tally, new: Tally, metric: Metric) -> Json:
    """One dialogue cannot show how far others would differ."""
    interval = paired_interval(new, old, metric) if new.dialogues > 1 else (-1.0, 1.0)
    scores = {"old": old.score(metric), "new": new.score(metric)}
    difference = scores["new"] - scores["old"]
    return {
        "verdict": verdict_of(interval),
        "difference": difference,
        "interval": [*interval],
    } | scores


def _chance_of_loss(old: Ints, new: Ints) -> float | None:
    """How often a label's F1 falls as far if the models' [dialogues, 3] counts swap at random."""
    changes = (new - old)[(new != old).any(axis=1)].astype(np.float32)
    if len(changes) < _FEWEST_CHANGES:
        return None
    swaps = np.random.default_rng(0).integers(2, size=(_SHUFFLES, len(changes)), dtype=bool)
    swaps[0] = False
    moved = swaps @ changes
    gains = f1(new.sum(axis=0) - moved) - f1(old.sum(axis=0) + moved)
    return float(np.mean(gains <= gains[0]))


def worse_labels(old: Tally, new: Tally) -> set[str]:
    """The labels whose F1 fell by more than chance would give.

    Each gets a permutation test, and Benjamini and Hochberg's correction allows for their number.
    """
    counts = defaultdict[str, Ints](lambda: np.zeros((2, new.dialogues, 3), np.int64))
    for side, tally in enumerate((old, new)):
        for dialogue, kind, *own in tally.rows.tolist():
            counts[tally.breakdown.name(*tally.kinds[kind])][side, dialogue] += own
    chances = {label: p for label, own in counts.items() if (p := _chance_of_loss(*own))}
    corrected = stats.false_discovery_control([*chances.values()]) if chances else []
    return {label for label, p in zip(chances, corrected, strict=True) if p <= _FALSE_ALARMS}


class ModelComparison:
    """Two models' answers for the same labelled dialogues. `dialsweep.compare` makes one.

    Both are scored on every label that either could give, so a new model that has lost a head, a
    label or a speaker scores lower for it.
    """

    def __init__(self, old: Runner, new: Runner, dialogues: list[Dialogue]) -> None:
        tasks = [each.model.task for each in (old, new)]
        if len({TASKS[task].has_turn_labels for task in tasks}) > 1:
            raise InputError(
                f"OLD is for task {tasks[0]} and NEW for {tasks[1]}: no label is shared."
            )
        breakdowns = (TASKS[task].breakdown for task in tasks)
        self._breakdown = max(breakdowns, key=lambda each: len(each.parts))
        turn_head, spellings = "intent" if self._breakdown.prefixed else "act", dict[Label, str]()
        after, before = (_answers(each, dialogues, spellings, turn_head) for each in (new, old))
        self._dialogues = dialogues
        self._pairs = {
            at: (
                _completed(before.get(at), after.get(at)),
                _completed(after.get(at), before.get(at)),
            )
            for at in sorted(before.keys() | after.keys())
        }
        gold = [item.label for _, answer in self._pairs.values() for item in answer.gold]
        known = {n for r in (old, new) for n in (*r.model.labels.acts, *r.model.labels.spans)}
        if not gold:
            raise InputError(
                f"DATA has nothing to score. Task {tasks[1]} needs {TASKS[tasks[1]].needs}."
            )
        if 2 * len(unknown := [label for label in gold if label not in known]) > len(gold):
            raise InputError(
                f"Neither model knows {len(unknown):,} of the {len(gold):,} labels in DATA, such "
                f"as {unknown[0]!r:.60}. If they are from the wrong column, name the right one "
                "with --set data.columns.acts=NAME."
            )
        for warning in new.take_warnings().values():
            warn(warning)

    def _tallies(self, group: str | None = None) -> tuple[Tally, Tally]:
        """The old and the new model's, for one group of labels or for all."""

        def own(items: Items) -> list[Item]:
            return [item for item in items if group in (None, item.group)]

        def tally(side: int) -> Tally:
            answers = ((at[0], pair[side]) for at, pair in self._pairs.items())
            return Tally.count(
                ((n, own(a.gold), own(a.given)) for n, a in answers), self._breakdown
            )

        return tally(0), tally(1)

    def result(self, metric: Metric) -> Json:
        """What `compare --json` prints. The labels that lost most come first."""
        old, new = self._tallies()
        before, after, suspects = old.by_label(), new.by_label(), worse_labels(old, new)
        labels, absent = {}, {"f1": 0.0, "support": 0}
        for name in before | after:
            was, now = before.get(name, absent), after.get(name, absent)
            labels[name] = {
                "old": was["f1"],
                "new": now["f1"],
                "support": now["support"],
                "worse": name in suspects,
            }
        order = sorted(labels, key=lambda name: (labels[name]["new"] - labels[name]["old"], name))
        groups = sorted({group for group, _ in new.kinds} & set(self._breakdown.parts))
        parts = {each: _difference(*self._tallies(each), metric) for each in groups}
        whole, changes = _difference(old, new, metric), [row[0] for row in self.changes()]
        worse = [name for name in order if labels[name]["worse"]]
        verdicts = [each["verdict"] for each in (whole, *parts.values())]
        return whole | {
            "metric": metric,
            "regression": bool(worse) or "worse" in verdicts,
            "turns": len(self._pairs),
            "dialogues": new.dialogues,
            "fixed": changes.count("fixed"),
            "broken": changes.count("broken"),
            "still_wrong": changes.count("still wrong"),
            "parts": parts,
            "worse_labels": worse,
            "labels": {name: labels[name] for name in order},
        }

    def changes(self) -> Iterator[list[str | int]]:
        """A row of `COLUMNS` for each turn whose answer changed."""
        for (number, at, _), (old, new) in self._pairs.items():
            if old.given.keys() != new.given.keys():
                dialogue = self._dialogues[number]
                change = "fixed" if new.is_right else "broken" if old.is_right else "still wrong"
                turn, before = dialogue.turns[at], dialogue.turns[at - 1].text * (at > 0)
                labels = (
                    ", ".join(each[item] for item in sorted(each))
                    for each in (new.gold, old.given, new.given)
                )
                yield [change, dialogue.id, at + 1, turn.speaker, turn.text, *labels, before]
