"""Slot F1 with 200 labelled turns of a new domain: python -m benchmarks.slots TABLE DIR

DIR holds the shifts that docs/shifts.md describes. Every run keeps its last weights, and is scored
on `heldout`, which has no say in it.
"""

import argparse
import statistics
import time
from collections import defaultdict, deque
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
from dialsweep.training.tensors import load_weights

SHIFTS = ("snips", "restaurants", "hotels")
_FILES = {"train": "old", "target": "new200", "dev": "heldout", "unlabeled": "logs"}
_SHARED = {
    "task": "slu",
    "model": {"pooling": "turn_mean", "context_turns": 1},
    "train": {"warmup": 0.1, "evaluations": 1},
}

_MINI_LM = {"model.encoder": "sentence-transformers/all-MiniLM-L6-v2", "train.lr": 2e-4}
_ADAPTED = _MINI_LM | {"train.head_lr": 2e-3, "adapt.lr": 4e-4, "adapt.losses.mtl": True}


def _configs(shift: str) -> dict[str, Json]:
    """Hotels has the most old turns, and only Restaurants has context."""
    pooled = {"model.context": "pooled", "model.context_turns": 2 * (shift == "restaurants")}
    frozen = {"train.frozen_layers": 3, "train.epochs": 3, "train.lr": 4e-4}
    for_slots = {"train.epochs": 2, "train.head_weights.slot": 3, "adapt.target_share": 0.75}
    return {
        "One plain run": _MINI_LM | {"train.epochs": 6 if shift == "hotels" else 8},
        "Adapted as for intents": _ADAPTED | pooled | frozen | {"adapt.head_lr": 1e-2},
        "Adapted as for slots": _ADAPTED
        | for_slots
        | {"adapt.head_lr": 5e-3, "adapt.averaged_runs": 3},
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
    """Trains the config that has these dotted keys, through all of its stages.

    `alone` has the slot F1 of each run whose weights were averaged.
    """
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
    models = []
    for seed in range(recipe.seed, recipe.seed + recipe.adapt.averaged_runs):
        models += checkpoints(recipe.model_copy(update={"seed": seed}), inputs)
        if inputs.start and inputs.target:
            discourage_unseen(models[-1], inputs.train, inputs.target, recipe.adapt.target_share)
    seconds = time.process_time() - started
    alone = [predict(each, inputs.dev).tally().scores()["slot_f1"] for each in models]
    weights = [each.weights() for each in models]
    mean = {name: sum(each[name] for each in weights) / len(weights) for name in weights[0]}
    load_weights(weights[0], mean)
    return predict(models[0], inputs.dev).tally().scores() | {"alone": alone, "seconds": seconds}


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
    rows: dict[str, list[Json]] = defaultdict(list)
    for shift in SHIFTS:
        rows["The CRF"].append(
            kept(out / f"{shift}-crf.json", partial(measure_crf, folder / shift))
        )
        for number, (name, values) in enumerate(_configs(shift).items()):
            found = kept(out / f"{shift}-{number}.json", partial(measure, folder / shift, values))
            rows[name].append(found)
            for seed, score in enumerate(found["alone"] if len(found["alone"]) > 1 else ()):
                rows[f"Its seed {seed} alone"].append(found | {"slot_f1": score})
    print(f"| Slot F1 | {' | '.join(SHIFTS)} | Mean | CPU seconds |\n|{'---|' * 6}")
    for name, found in rows.items():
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
