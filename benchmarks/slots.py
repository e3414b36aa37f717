"""Slot F1 with 200 labelled turns of a new domain: python -m benchmarks.slots TABLE DIR

DIR holds the shifts that docs/shifts.md describes. Every run keeps its last weights, and is scored
on `heldout`, which has no say in it.
"""

import argparse
import statistics
import time
from collections import deque
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from benchmarks.runs import TINY, checkpoints, kept, prepare
from dialsweep.config.trees import with_values
from dialsweep.core.dialogue import Json
from dialsweep.stages.baseline import TARGET_WEIGHT, TrainingPart
from dialsweep.stages.crf import Crf
from dialsweep.storage.files import cache_folder
from dialsweep.tasks import TASKS
from dialsweep.training.adapting import discourage_unseen
from dialsweep.training.evaluation import predict
from dialsweep.training.pretraining import StoredEncoder, pretrain

SHIFTS = ("snips", "restaurants", "hotels")
_FILES = {"train": "old", "target": "new200", "dev": "heldout", "unlabeled": "logs"}
_SHARED = {
    "task": "slu",
    "model": {"pooling": "turn_mean", "context_turns": 1},
    "train": {"warmup": 0.1, "evaluations": 1},
}

_MINI_LM = {"model.encoder": "sentence-transformers/all-MiniLM-L6-v2", "train.lr": 2e-4}
_ADAPTED = _MINI_LM | {"train.head_lr": 2e-3, "adapt.lr": 4e-4, "adapt.losses.mtl": True}
RUNS: dict[str, Json] = {
    "One plain run": _MINI_LM | {"train.epochs": 8},
    "Adapted as for intents": _ADAPTED
    | {"model.context": "pooled", "model.context_turns": 2, "train.frozen_layers": 3}
    | {"train.epochs": 3, "train.lr": 4e-4, "adapt.head_lr": 1e-2},
    "Adapted as for slots": _ADAPTED
    | {"train.epochs": 2, "train.head_weights.slot": 3}
    | {"adapt.head_lr": 5e-3, "adapt.target_share": 0.75},
}

_SPANS = {f"pretrain.objectives.{name}.softmax": "corpus" for name in ("mlm", "sbo")}
_SPANS_AND_VERBS = _SPANS | {"pretrain.objectives.pmo": True}
PRETRAININGS: dict[str, Json] = {
    "None": {"pretrain.enabled": False},
    "MLM": {"pretrain.objectives.mlm.softmax": "corpus"},
    **{
        f"MLM, SBO and PMO, α = {alpha}": _SPANS_AND_VERBS | {"pretrain.noun_phrase_ratio": alpha}
        for alpha in (0, 0.5, 0.8)
    },
}
TINY_RUN = {
    "model.encoder": TINY,
    "pretrain.epochs": 2,
    "pretrain.batch_size": 32,
    "pretrain.lr": 2e-3,
    "pretrain.mask_rate": 0.3,
    "train.epochs": 4,
    "train.lr": 1e-3,
    "train.head_lr": 5e-3,
    "train.target_share": 0.5,
}


def _tree(shift: Path, values: Json) -> Json:
    data = {key: str((shift / f"{name}.jsonl").absolute()) for key, name in _FILES.items()}
    return with_values(_SHARED | {"data": data}, values)


def measure(shift: Path, values: Json) -> Json:
    """Trains the config that has these dotted keys, through all of its stages."""
    recipe, prepared = prepare(_tree(shift, values))
    started, stored = time.process_time(), None
    if prepared.pretraining:
        stored, base = StoredEncoder.under(None, prepared.pretraining), prepared.base
        text = prepared.shards["text"].open()
        deque(pretrain(recipe, base.folder, base.vocabulary, text, stored))
    inputs = prepared.inputs(stored)
    if recipe.adapt.enabled:
        [old] = checkpoints(recipe, replace(inputs, target=None))
        inputs = replace(inputs, start=old)
    [model] = checkpoints(recipe, inputs)
    if inputs.start and inputs.target:
        discourage_unseen(model, inputs.train, inputs.target, recipe.adapt.target_share)
    seconds = time.process_time() - started
    return predict(model, inputs.dev).tally().scores() | {"seconds": seconds}


def measure_crf(shift: Path) -> Json:
    recipe, prepared = prepare(_tree(shift, _MINI_LM))
    labels, parts = prepared.labels("slu"), []
    words = {key: prepared.split_words(each).open() for key, each in prepared.sets.named.items()}
    for key, weight in {"train": 1, "target": TARGET_WEIGHT}.items():
        examples = TASKS["slu"].examples(words[key], labels.speakers, labeled=True)
        parts.append(TrainingPart(words[key], examples, weight))
    started, model = time.process_time(), Crf().fit(parts, labels, recipe)
    seconds = time.process_time() - started
    return {"slot_f1": model.predictions(words["dev"]).tally().score("f1"), "seconds": seconds}


def shifts_table(folder: Path, out: Path) -> None:
    methods = {"CRF": measure_crf} | {k: partial(measure, values=v) for k, v in RUNS.items()}
    print(f"| Slot F1 | {' | '.join(SHIFTS)} | Mean | CPU seconds |\n|{'---|' * 6}")
    for number, (name, method) in enumerate(methods.items()):
        found = [kept(out / f"{s}-{number}.json", partial(method, folder / s)) for s in SHIFTS]
        scores = [100 * each["slot_f1"] for each in found]
        cells = " | ".join(f"{each:.1f}" for each in (*scores, statistics.mean(scores)))
        print(f"| {name} | {cells} | {statistics.mean(each['seconds'] for each in found):.0f} |")


def alpha_table(folder: Path, out: Path) -> None:
    runs: dict[str, list[Json]] = {name: [] for name in PRETRAININGS}
    for seed in range(3):
        for number, (name, values) in enumerate(PRETRAININGS.items()):
            own = TINY_RUN | values | {"seed": seed, "pretrain.seed": seed}
            run = partial(measure, folder / "restaurants", own)
            runs[name].append(kept(out / f"alpha-{number}-{seed}.json", run))
    print("| Pretraining | Slot F1 | By seed | CPU seconds |\n|---|---|---|---|")
    for name, found in runs.items():
        scores = [100 * each["slot_f1"] for each in found]
        mean = f"{statistics.mean(scores):.1f} ± {statistics.stdev(scores):.1f}"
        seconds = statistics.mean(each["seconds"] for each in found)
        print(f"| {name} | {mean} | {', '.join(f'{s:.1f}' for s in scores)} | {seconds:.0f} |")


def main() -> None:
    tables = {"shifts": shifts_table, "alpha": alpha_table}
    parser = argparse.ArgumentParser("python -m benchmarks.slots", description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("folder", type=Path, help="has a folder of files for each shift")
    parser.add_argument("--out", type=Path, default=cache_folder() / "slots", help="keeps runs")
    given = parser.parse_args()
    torch.set_num_threads(1)
    tables[given.table](given.folder, given.out)


if __name__ == "__main__":
    main()
