"""A logistic regression on the mean vectors of the untouched encoder that a sweep exported."""

import time

import numpy as np
import torch
import yaml
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from transformers import AutoModel, AutoTokenizer

from benchmarks.shifts.cell import Cell, CommandFailed
from dialsweep.core.dialogue import Json

_BATCH = 32


@torch.no_grad()
def _vectors(name: str, texts: list[str]) -> np.ndarray:
    tokenizer, encoder = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    sums, order = [], np.argsort(list(map(len, texts)))  # like lengths need little padding
    for at in range(0, len(texts), _BATCH):
        chosen = [texts[index] for index in order[at : at + _BATCH]]
        batch = tokenizer(chosen, padding=True, return_tensors="pt")
        sums.append((encoder(**batch)[0] * batch["attention_mask"][..., None]).sum(dim=1))
    return torch.nn.functional.normalize(torch.cat(sums)).numpy()[np.argsort(order)]


def run_probe(cell: Cell) -> Json:
    """Its one setting is chosen by cross-validation."""
    config = cell.folder.with_name("dialsweep") / "models/sweep-winner/config.yaml"
    if not config.exists():
        raise CommandFailed(f"The probe takes its encoder from {config}. Run `dialsweep` first.")
    name, started = yaml.safe_load(config.read_text())["model"]["encoder"], time.monotonic()
    train, scored = cell.examples("train"), cell.examples("scored")
    vectors = _vectors(name, [each.text for each in train + scored])
    model = GridSearchCV(LogisticRegression(max_iter=1000), {"C": [1, 10, 100, 1000]})
    model.fit(vectors[: len(train)], [each.acts[0] for each in train])
    given = {"acts": [[str(label)] for label in model.predict(vectors[len(train) :])]}
    return {
        "answers": {"A probe of the same encoder": given},
        "seconds": time.monotonic() - started,
    }
