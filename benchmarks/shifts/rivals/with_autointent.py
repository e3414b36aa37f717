"""Trains AutoIntent, in its own environment: python with_autointent.py TASK.json EPOCHS OUT.npz

With 0 epochs it searches its `classic-medium` preset, which leaves the encoder frozen. Otherwise it
fine-tunes the encoder, with the smallest batch of `transformers-light` and our rate for MiniLM.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from autointent import Dataset, Pipeline
from autointent.configs import LoggingConfig
from autointent.custom_types import NodeType
from autointent.utils import load_preset


def _dataset(task: dict) -> Dataset:
    """AutoIntent needs a label on every example, and every label in every split.

    So "no label" becomes a label, and dev borrows one training example of each label it lacks.
    """
    train, dev = (np.array(task["targets"][key]) for key in ("train", "dev"))
    if not train.any(axis=1).all():
        train, dev = (np.column_stack([each, ~each.any(axis=1)]) for each in (train, dev))
    kept, borrowed = np.flatnonzero(dev.any(axis=1)), train.argmax(axis=0)[~dev.any(axis=0)]

    def samples(key: str, rows: np.ndarray, numbers: np.ndarray) -> list[dict]:
        labels = (rows.argmax(axis=1) if task["single"] else rows).tolist()
        return [{"utterance": task["texts"][key][at], "label": labels[at]} for at in numbers]

    return Dataset.from_dict(
        {
            "intents": [{"id": number} for number in range(train.shape[1])],
            "train": samples("train", train, np.arange(len(train))),
            "validation": samples("dev", dev, kept) + samples("train", train, borrowed),
        }
    )


def _pipeline(task: dict, epochs: int) -> Pipeline:
    preset = load_preset("transformers-light" if epochs else "classic-medium")
    preset["embedder_config"] = {"model_name": task["encoder"]}
    if epochs:
        preset["search_space"][0]["search_space"][0] |= {
            "classification_model_config": [{"model_name": task["encoder"]}],
            "num_train_epochs": [epochs],
            "batch_size": [32],
            "learning_rate": [2e-4],
            # Its early stopping ends a run with many labels before any passes the threshold.
            "early_stopping_config": [{"metric": None, "val_fraction": 0.01}],
        }
        preset["hpo_config"]["n_trials"] = 1  # it would train the same model again
    return Pipeline.from_optimization_config(preset | {"seed": task["seed"] + 1})  # it refuses 0


def _as_row(decision: int | list[int] | None, count: int) -> list[int]:
    if isinstance(decision, list):
        return decision[:count]
    return [int(decision == label) for label in range(count)]


def main(task_file: str, epochs: str, out: str) -> None:
    task = json.loads(Path(task_file).read_text())
    pipeline, count = _pipeline(task, int(epochs)), len(task["targets"]["train"][0])
    with tempfile.TemporaryDirectory() as scratch:
        pipeline.set_config(LoggingConfig(project_dir=scratch))
        started = time.monotonic()
        pipeline.fit(_dataset(task))
        answer = {"seconds": time.monotonic() - started}
        for key in ("dev", "test"):
            scores = pipeline.nodes[NodeType.scoring].module.predict(task["texts"][key])
            decisions = pipeline.nodes[NodeType.decision].module.predict(scores)
            answer[f"scores.{key}"] = scores[:, :count]
            answer[f"decisions.{key}"] = np.array([_as_row(each, count) for each in decisions])
    np.savez(out, **answer)


if __name__ == "__main__":
    main(*sys.argv[1:])
