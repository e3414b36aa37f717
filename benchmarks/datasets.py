"""Public corpora as the files that a user would have, for the benchmarks of speed and serving.

A labelled turn keeps only its acts, so that `dialsweep init` sees a turn-labelling task.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from dialsweep.core.dialogue import Dialogue, Turn
from dialsweep.readers import ReadOptions, read_dialogues, write_dialogues
from dialsweep.storage.files import new_folder

Sets = dict[str, list[Dialogue]]
"""By name: `train`, `dev`, `test` and, where there is one, `unlabeled`."""


def _read(source: str) -> list[Dialogue]:
    return list(read_dialogues(source, ReadOptions()))


def _acts_of(dialogues: list[Dialogue]) -> set[str]:
    return {act for each in dialogues for turn in each.turns for act in turn.acts or ()}


def _with_only(acts: Collection[str], dialogue: Dialogue) -> Dialogue:
    turns = (
        Turn(turn.speaker, turn.text, turn.acts and tuple(a for a in turn.acts if a in acts))
        for turn in dialogue.turns
    )
    return Dialogue(dialogue.id, tuple(turns))


def _shift(
    train: str,
    *target: str,
    train_dialogues: int | None = None,
    shared_acts: bool = False,
) -> Sets:
    """`target` names the new domain's training, dev and test sets. The first loses its labels."""
    source, (raw, dev, test) = _read(train), map(_read, target)
    acts = _acts_of(source) & _acts_of(raw) if shared_acts else _acts_of(source + dev + test)
    labeled = {"train": source[:train_dialogues], "dev": dev, "test": test}
    sets = {name: [_with_only(acts, each) for each in own] for name, own in labeled.items()}
    return sets | {"unlabeled": [each.without_labels() for each in raw]}


def _banking77(per_class: int) -> Sets:
    """The corpus has no dev set, so a tenth of each intent's training examples becomes one."""
    shuffled = _read("banking77:train")
    random.Random(0).shuffle(shuffled)
    by_intent = defaultdict(list)
    for dialogue in shuffled:
        by_intent[dialogue.turns[0].acts].append(dialogue)
    dev, train = set(), set()
    for examples in by_intent.values():
        held_out = len(examples) // 10
        dev.update(examples[:held_out])
        train.update(examples[held_out:][:per_class])
    return {
        "train": [each for each in shuffled if each in train],
        "dev": [each for each in shuffled if each in dev],
        "test": _read("banking77:test"),
    }


def _splits(prefix: str) -> list[str]:
    return [f"{prefix}/{split}" for split in ("train", "dev", "test")]


SHIFTS: dict[str, Callable[..., Sets]] = {
    "gsim": partial(_shift, "gsim:sim-M/train", *_splits("gsim:sim-R")),
    "sgd": partial(_shift, "sgd:Media/train", *_splits("sgd:Flights")),
    "nlupp": partial(
        _shift,
        "nlupp:banking/general",
        *(f"nlupp:hotels/{folds}/general" for folds in ("0-9", "10-13", "14-19")),
    ),
    "multidogo": partial(
        _shift,
        "multidogo:airline/train",
        *_splits("multidogo:software"),
        train_dialogues=500,
        shared_acts=True,
    ),
}
DATA = SHIFTS | {"banking77-30": partial(_banking77, 30)}


def write_files(name: str, folder: Path, most_dialogues: int | None = None) -> dict[str, Path]:
    """Writes `folder/SET.jsonl` unless the folder is there, and returns the files by set."""
    if not folder.is_dir():
        with new_folder(folder) as unfinished:
            for key, dialogues in DATA[name]().items():
                write_dialogues(unfinished / f"{key}.jsonl", dialogues[:most_dialogues])
    return {file.stem: file for file in folder.glob("*.jsonl")}
