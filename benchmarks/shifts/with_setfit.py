"""Trains SetFit, in its own environment: python with_setfit.py TASK.json OUT.npz

All but the number of contrastive steps is SetFit's default.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments


def main(task_file: str, out: str) -> None:
    task = json.loads(Path(task_file).read_text())
    targets = np.array(task["targets"])
    labels = targets.argmax(axis=1) if task["single"] else targets
    strategy = None if task["single"] else "one-vs-rest"
    model = SetFitModel.from_pretrained(task["encoder"], multi_target_strategy=strategy)
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        arguments = TrainingArguments(
            scratch,
            max_steps=task["steps"],
            seed=task["seed"],
            save_strategy="no",
            report_to="none",
        )
        train = Dataset.from_dict({"text": task["train"], "label": labels.tolist()})
        Trainer(model, arguments, train).train()
    seconds, probabilities = (
        time.monotonic() - started,
        np.zeros((len(task["scored"]), targets.shape[1])),
    )
    learnt = np.unique(labels) if task["single"] else slice(None)  # a short try may lack a label
    probabilities[:, learnt] = model.predict_proba(task["scored"], as_numpy=True)
    np.savez(out, seconds=seconds, probabilities=probabilities)


if __name__ == "__main__":
    main(*sys.argv[1:])
