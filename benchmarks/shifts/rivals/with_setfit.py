"""Trains SetFit, in its own environment: python with_setfit.py TASK.json STEPS OUT.npz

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


def main(task_file: str, steps: str, out: str) -> None:
    task = json.loads(Path(task_file).read_text())
    texts, targets = task["texts"], np.array(task["targets"]["train"])
    labels = targets.argmax(axis=1) if task["single"] else targets
    strategy = None if task["single"] else "one-vs-rest"
    model = SetFitModel.from_pretrained(task["encoder"], multi_target_strategy=strategy)
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        arguments = TrainingArguments(
            scratch, max_steps=int(steps), seed=task["seed"], save_strategy="no", report_to="none"
        )
        train = Dataset.from_dict({"text": texts["train"], "label": labels.tolist()})
        Trainer(model, arguments, train).train()
    answer = {"seconds": time.monotonic() - started}
    for key in ("dev", "test"):
        answer[f"scores.{key}"] = model.predict_proba(texts[key], as_numpy=True)
    np.savez(out, **answer)


if __name__ == "__main__":
    main(*sys.argv[1:])
