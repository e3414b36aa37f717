"""A first space for a user's own dialogues, and how it is written with comments."""

import re
from collections.abc import Iterator

from dialsweep.config.distributions import is_distribution
from dialsweep.config.yaml_file import one_line
from dialsweep.dialogue import Json
from dialsweep.prepare.spool import Spool

_TINY = "google/bert_uncased_L-2_H-128_A-2"
_BASE = "google-bert/bert-base-uncased"
_CHINESE = "google-bert/bert-base-chinese"
_MULTILINGUAL = "FacebookAI/xlm-roberta-base"
_SAMPLED_CHARACTERS = 100_000

_COMMENTS = {
    "task": "acts, slu (intents and slots) or csrl",
    "metric": "macro_f1 gives rare labels as much weight as common ones",
    "data": "paths are relative to this file",
    "data.train": "labelled",
    "data.unlabeled": "raw dialogues of the new domain; any labels are ignored",
    "data.dev": "the search chooses by this",
    "data.test": "read only once the winner is chosen",
    "model.encoder": f"a hub name or a folder; {_BASE} suits a GPU, with an lr near 3e-5",
    "model.layers": "the first layers only, to suit a CPU; write `all` for a GPU",
    "model.labels": "single: exactly one act a turn; multi: any number",
    "model.threshold": "chosen on the dev set; or a number such as 0.5",
    "model.context_turns": "a distribution is a choice, uniform, loguniform or int",
    "pretrain": "on the text above; trials share it as long as its keys take only a `choice`",
    "train.min_epoch_steps": "a small set is repeated to fill an epoch",
    "train.losses.mtl": "the labelled turns again, partly masked",
    "train.losses.dal": "a masked student follows a lightly masked teacher on unlabelled turns",
    "sweep.trials": "trial 0 takes every default, and is the baseline",
    "sweep.confirm": "the best trials and the defaults are trained again on fresh seeds",
}


def _encoder(train: Spool, has_gpu: bool) -> Json:
    text = ""
    for dialogue in train:
        text += "".join(turn.text for turn in dialogue.turns)
        if len(text) > _SAMPLED_CHARACTERS:
            break
    letters = "".join(filter(str.isalpha, text))
    if sum(map(str.isascii, letters)) >= 0.98 * len(letters):
        return {"encoder": _BASE if has_gpu else _TINY}
    is_chinese = len(re.findall("[\u4e00-\u9fff]", letters)) > 0.6 * len(letters)
    return {"encoder": _CHINESE if is_chinese else _MULTILINGUAL} | (
        {} if has_gpu else {"layers": 2}
    )


def _task(train: Spool) -> str:
    turns = (turn for dialogue in train for turn in dialogue.turns)
    kinds = {
        "csrl" if any(p.arguments for p in turn.predicates) else "slu" if turn.slots else "acts"
        for turn in turns
    }
    return next(task for task in ("csrl", "slu", "acts") if task in kinds)


def starter_space(data: Json, labeled: list[Spool], has_gpu: bool) -> Json:
    """`labeled` holds the labelled sets, the training set first."""
    task, model = _task(labeled[0]), _encoder(labeled[0], has_gpu)
    switch = {"enabled": {"choice": [False, True]}}
    losses = {"mtl": switch | {"mask_rate": {"uniform": [0.05, 0.3], "default": 0.15}}}
    if task != "csrl":
        is_single = not any(each.not_single for each in labeled)
        model |= {"labels": "single"} if is_single else {"labels": "multi", "threshold": "dev"}
        model["context_turns"] = {"choice": [0, 1, 3], "default": 1}
        model["pooling"] = {"choice": ["cls", "turn_mean"], "default": "turn_mean"}
        if "unlabeled" in data:
            losses["dal"] = switch | {"student_mask_rate": {"uniform": [0.1, 0.5], "default": 0.3}}
    is_small = model["encoder"] == _TINY or "layers" in model
    low, usual, high = (1e-4, 3e-4, 1e-3) if is_small else (1e-5, 3e-5, 1e-4)
    pretrain = switch | {"batch_size": 32, "max_steps": 300 if is_small else 2000, "lr": usual}
    return {
        "task": task,
        "metric": "f1",
        "data": data,
        "model": model,
        **({"pretrain": pretrain} if "unlabeled" in data else {}),
        "train": {
            "epochs": 4,
            "min_epoch_steps": 50,
            "lr": {"loguniform": [low, high], "default": usual},
            "losses": losses,
        },
        "sweep": {
            "trials": 40 if has_gpu else 12,
            "confirm": {"finalists": 3 if has_gpu else 2, "seeds": 5 if has_gpu else 3},
        },
    }


def commented(tree: Json, prefix: str = "") -> Iterator[str]:
    for name, value in tree.items():
        key = prefix + name
        start = f"{'  ' * prefix.count('.')}{one_line(name)}:"
        comment = f" # {_COMMENTS[key]}" if key in _COMMENTS else ""
        if isinstance(value, dict) and value and not is_distribution(value):
            yield start + comment
            yield from commented(value, f"{key}.")
        else:
            yield f"{start} {one_line(value)}{comment}"
