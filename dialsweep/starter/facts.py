"""What `init` needs to know about the user's dialogues. It downloads no tokenizer to learn it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal

from dialsweep.core.dialogue import SPEAKERS, Dialogue, Turn
from dialsweep.data.dialogue_set import DialogueSet
from dialsweep.data.sets import TRAINED_KEYS
from dialsweep.stages.costs.sizes import LONGEST, SetSize
from dialsweep.tasks import TASKS, task_for

Language = Literal["english", "chinese", "other"]
MAX_LENGTHS = (128, 256, LONGEST)

_SAMPLED_TURNS = 2000
_HAN = "\u4e00-\u9fff"
# Roughly one subword: up to eight Latin letters, two digits, three other letters, or one sign.
_SUBWORD = re.compile(rf"[a-zA-Z]{{1,8}}|\d{{1,2}}|[^\W\d{_HAN}\u3040-\u30ff]{{1,3}}|\S")
_ENGLISH_WORDS = re.compile(
    r"\b(?:the|you|your|and|what|that|this|can|please|how|with|have|would|it|need|there|yes)\b"
)


@dataclass(frozen=True)
class Facts:
    """The description of the data from which the rest of this package works."""

    task: str
    language: Language
    labels: int
    """How many turn labels, slots and roles there are to learn."""
    is_single: bool
    """Whether every labelled turn has exactly one act."""
    max_length: int
    train: SetSize
    dev: SetSize
    test: SetSize
    unlabeled: SetSize
    target: SetSize
    has_dev: bool = True
    """Whether the user gave the dev set."""
    choose_by: str = "dev"
    folds: int = 0
    """How many folds the target set can fill, if it is cross-validated."""
    span_labels: int = 0
    """How many of the labels are slots or roles."""

    @property
    def new_examples(self) -> int:
        """How many labelled examples of the new domain the export learns."""
        return self.target.examples + self.has_dev * self.dev.examples

    @property
    def can_search(self) -> bool:
        """The old domain's labels cannot tell which way of adapting is best."""
        return bool(self.has_dev or self.folds or not self.target.examples)

    @property
    def has_context(self) -> bool:
        return self.train.previous > 0

    @property
    def has_turn_labels(self) -> bool:
        return TASKS[self.task].has_turn_labels and self.labels > self.span_labels

    @property
    def has_slots(self) -> bool:
        return self.task == "slu" and self.span_labels > 0

    @property
    def suits_a_probe(self) -> bool:
        """Whether the task is to give lone utterances one label each, as sentence encoders do."""
        has_spans = TASKS[self.task].annotations
        return self.has_turn_labels and self.is_single and not (self.has_context or has_spans)


def _turns(dialogues: Iterable[Dialogue]) -> Iterable[Turn]:
    return (turn for dialogue in dialogues for turn in dialogue.turns)


def _language(dialogues: Iterable[Dialogue]) -> Language:
    text = " ".join(turn.text for turn in islice(_turns(dialogues), _SAMPLED_TURNS)).lower()
    letters = "".join(filter(str.isalpha, text))
    if len(re.findall(f"[{_HAN}]", letters)) > 0.6 * len(letters):
        return "chinese"
    # Dutch or Indonesian is plain ASCII too. In English these words are over a tenth of the text.
    is_ascii = sum(map(str.isascii, letters)) >= 0.9 * len(letters)
    has_english = len(_ENGLISH_WORDS.findall(text)) >= 0.03 * len(text.split())
    return "english" if is_ascii and has_english else "other"


def _examples_in(turn: Turn, task: str) -> int:
    if TASKS[task].has_turn_labels:
        return turn.acts is not None or (task == "slu" and turn.has_slot_labels)
    return sum(each.arguments is not None for each in turn.predicates)


def _raw_examples_in(turn: Turn, task: str, speakers: Collection[str]) -> int:
    return turn.speaker in speakers if TASKS[task].has_turn_labels else len(turn.predicates)


def _size(
    dialogues: Iterable[Dialogue], task: str, speakers: Collection[str] = ()
) -> tuple[SetSize, Counter[int]]:
    """A set's size, and how many of its examples need each length to be read with their context.

    With `speakers` the set is unlabelled, and only their turns are examples.
    """
    count = turns = tokens = own = previous = whole = 0
    lengths: Counter[int] = Counter()
    for dialogue in dialogues:
        before = history = 0
        for turn in dialogue.turns:
            length = 1 + len(_SUBWORD.findall(turn.text))
            history += length
            examples = (
                _raw_examples_in(turn, task, speakers) if speakers else _examples_in(turn, task)
            )
            own += examples * (1 + length)
            previous += examples * before
            whole += examples * min(1 + history, LONGEST)
            lengths[1 + (before + length if TASKS[task].has_turn_labels else history)] += examples
            before = length
        count, turns, tokens = count + 1, turns + len(dialogue.turns), tokens + history
    total = max(lengths.total(), 1)
    means = own / total, previous / total, whole / total
    return SetSize(count, turns, tokens, lengths.total(), *means), lengths


def _max_length(lengths: Counter[int]) -> int:
    """The shortest limit that cuts at most one example in twenty."""
    for limit in MAX_LENGTHS:
        if sum(n for length, n in lengths.items() if length > limit) <= lengths.total() / 20:
            break
    return limit


def describe(
    sets: Mapping[str, DialogueSet], task: str | None = None, *, has_dev: bool, folds: int = 0
) -> Facts:
    """`sets` holds the dialogues by their keys under `data`. Only `train` is required.

    `has_dev` says that the user gave the dev set. Without a task, the labels suggest one.
    """
    task = task or task_for(_turns(sets["train"]))
    trained = [sets[key] for key in TRAINED_KEYS if key in sets]
    speakers = {turn.speaker for turn in _turns(chain(*trained)) if _examples_in(turn, task)}
    train, lengths = _size(sets["train"], task)
    tests = (each for key, each in sets.items() if key.startswith("test"))
    unlabeled, _ = _size(sets.get("unlabeled", ()), task, speakers or SPEAKERS)
    languages = {_language(each) for key, each in sets.items() if key in ("train", "unlabeled")}
    # Raw dialogues that another set holds too are no sign of a new domain.
    others = (each.ids for key, each in sets.items() if key != "unlabeled")
    has_new_domain = unlabeled.examples and set(sets["unlabeled"].ids).difference(*others)
    has_only_logs = has_new_domain and not (has_dev or "target" in sets)
    choose_by = "unlabeled" if has_only_logs and TASKS[task].has_turn_labels else "dev"
    labels = {label for each in trained for label in each.labels}
    return Facts(
        task,
        languages.pop() if len(languages) == 1 else "other",
        len(labels),
        not any(each.not_single for each in sets.values()),
        _max_length(lengths),
        train,
        _size(sets.get("dev", ()), task)[0],
        _size(chain(*tests), task)[0],
        unlabeled,
        _size(sets.get("target", ()), task)[0],
        has_dev,
        "target" if folds else choose_by,
        folds,
        sum(kind == "span" for kind, _ in labels),
    )
