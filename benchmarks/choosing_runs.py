"""Trains the runs that `benchmarks.choosing` replays, and stores every checkpoint's predictions.

A run sees the source's labels and the unlabelled set without its sample. The new domain's dev set
is only predicted, so that the replay can say what each choice was worth.
"""

import random
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.runs import MINILM, TINY, checkpoints, prepare
from benchmarks.shifts.data import write_files
from dialsweep.batches.batch import make_batch
from dialsweep.batches.masking import mask_tokens
from dialsweep.batches.shards import Corpus
from dialsweep.core.dialogue import Dialogue, Json
from dialsweep.data.dialogue_set import text_key
from dialsweep.data.prepared import Prepared
from dialsweep.encoder.packing import View
from dialsweep.readers import ReadOptions, read_dialogues, write_dialogues
from dialsweep.settings.recipe import Recipe
from dialsweep.tasks.model import Model

SAMPLE_TURNS, DEV_TURNS, MASK_RATE = 500, 1300, 0.15
LARGE = "minilm"
"""The name of the one run with a larger encoder. The others are numbered."""


def _first(dialogues: list[Dialogue], turns: float) -> list[Dialogue]:
    """As many dialogues as hold that many turns, chosen by their text alone."""
    ordered = sorted(dialogues, key=text_key)
    return ordered[: np.searchsorted(np.cumsum([len(each.turns) for each in ordered]), turns) + 1]


def _data(shift: str, folder: Path) -> Json:
    files = write_files(shift, folder / "data" / shift)
    parts = {name: folder / "data" / f"{shift}.{name}.jsonl" for name in ("sample", "truth")}
    if not parts["truth"].exists():
        raw, dev = (
            list(read_dialogues(str(files[k]), ReadOptions())) for k in ("unlabeled", "dev")
        )
        fifth = sum(len(each.turns) for each in raw) / 5
        write_dialogues(parts["sample"], _first(raw, min(fifth, SAMPLE_TURNS)))
        write_dialogues(parts["truth"], _first(dev, DEV_TURNS))
    # Naming the sample as a test set keeps its dialogues out of the unlabelled set.
    tests = {name: str(file) for name, file in parts.items()}
    return {"train": str(files["train"]), "unlabeled": str(files["unlabeled"]), "test": tests}


def trial(shift: str, name: str, folder: Path) -> tuple[Recipe, Prepared]:
    """A random config, with ranges wide enough to give undertrained and overtrained runs."""
    rng, has_context = random.Random(f"{shift} {name}"), shift != "nlupp"
    model = {
        "encoder": TINY,
        "context_turns": rng.choice([0, 1, 1]),
        "pooling": rng.choice(["cls", "turn_mean"]),
    }
    train = {
        "batch_size": 32,
        "epochs": rng.choice([2, 3] if has_context else [6, 10]),
        "lr": 3e-4 * 15 ** rng.random(),
        "losses": {"mtl": rng.random() < 0.5, "dal": rng.random() < 0.3},
    }
    if name == LARGE:
        model = {"encoder": MINILM, "context_turns": 1, "pooling": "turn_mean"}
        train = {"epochs": 1 if has_context else 3, "lr": 3e-4, "evaluations": 1}
    tree = {"task": "acts", "seed": rng.randrange(1000), "model": model, "train": train}
    return prepare(tree | {"data": _data(shift, folder)}, labeled=False)


@torch.no_grad()
def _probabilities(model: Model, corpus: Corpus, *, labeled: bool, rate: float = 0) -> np.ndarray:
    head, examples, parts = model.turn_head, model.examples(corpus, labeled=labeled), []
    rng = np.random.default_rng(0)
    for start in range(0, len(examples), 64):
        batch = make_batch(corpus, examples[start : start + 64], model.framing)
        tokens = mask_tokens(batch, rate, rng).tokens
        (vectors,) = model.encoder([View(batch, tokens, head.reads(batch))])
        parts.append(head.probabilities(head.logits(batch, vectors)).numpy())
    return np.concatenate(parts)


def stored_run(shift: str, name: str, folder: Path) -> dict[str, np.ndarray]:
    """[evaluations, turns, labels] probabilities on `source`, `sample`, `masked` and `truth`."""
    file = folder / f"{shift}-{name}.npz"
    if not file.exists():
        recipe, ready = trial(shift, name, folder)
        started, inputs = time.process_time(), ready.inputs()
        sample, truth = (ready.tests[key].open() for key in ("sample", "truth"))
        evaluations = [
            {
                "source": _probabilities(model, inputs.dev, labeled=True),
                "sample": _probabilities(model, sample, labeled=False),
                "masked": _probabilities(model, sample, labeled=False, rate=MASK_RATE),
                "truth": _probabilities(model, truth, labeled=True),
            }
            for model in checkpoints(recipe, inputs)
        ]
        np.savez(file, **{key: [each[key] for each in evaluations] for key in evaluations[0]})
        print(f"{file.stem}: {time.process_time() - started:.0f} s", flush=True)
    return dict(np.load(file))
