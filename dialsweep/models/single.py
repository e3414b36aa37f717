"""Trains or pretrains one config in this process, without Ray."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import torch

from dialsweep.config import trees
from dialsweep.config.schema import Config
from dialsweep.config.yaml_file import dump_yaml
from dialsweep.dialogue import Json
from dialsweep.encoder.loading import load_transformer, quiet
from dialsweep.errors import InputError
from dialsweep.files import new_folder, write_file
from dialsweep.location import Location
from dialsweep.models.card import model_card
from dialsweep.models.saving import check_replaceable, save_model
from dialsweep.prepare.cautions import data_warnings
from dialsweep.prepare.prepared import Prepared, Preparer
from dialsweep.progress import meter, say, warn
from dialsweep.report.words import dev_score
from dialsweep.training.finetuning import Evaluated, finetune, load_model
from dialsweep.training.hardware import borrowed_torch
from dialsweep.training.loop import Notice, Progress
from dialsweep.training.pretraining import StoredEncoder, pretrain

_BAR = 1000


def write_config(config: Config, file: Path, comment: str) -> None:
    tree = trees.relative_paths(config.to_tree(), file.absolute().parent)
    write_file(file, f"# {comment}\n{dump_yaml(tree)}".encode())


def _follow(
    events: Iterable[Progress | Notice | Evaluated], doing: str, metric: str
) -> Evaluated | None:
    last, shown = None, 0
    with meter(doing, _BAR) as advance:
        for event in events:
            if isinstance(event, Progress):
                advance((reached := _BAR * event.step // event.steps) - shown)
                shown = reached
            elif isinstance(event, Notice):
                warn(event.text)
            else:
                last, newest = event, event.evaluations[-1]
                losses = ", ".join(f"{name} {loss:.4f}" for name, loss in newest["losses"].items())
                say(f"step {newest['step']}: {dev_score(metric, newest['score'])} ({losses})")
    return last


def _pretrained(config: Config, prepared: Prepared) -> StoredEncoder | None:
    if not prepared.pretraining:
        return None
    stored = StoredEncoder.under(config.sweep.storage, prepared.pretraining)
    doing = "Starting" if stored.seconds() is None else "Reusing"
    say(f"{doing} pretraining {prepared.pretraining[:6]}.")
    base, text = prepared.base, prepared.shards["text"].open()
    _follow(
        pretrain(config, base.folder, base.vocabulary, text, stored), "Pretraining", config.metric
    )
    return stored


def train_config(config: Config, out: Path) -> Json:
    """Writes `out/model`, and returns the dev scores."""
    check_replaceable(out / "model")
    prepared = Preparer()(config, config.data)
    for warning in data_warnings(config, prepared):
        warn(warning)
    out.mkdir(parents=True, exist_ok=True)
    with borrowed_torch(config.threads), tempfile.TemporaryDirectory(dir=out) as scratch:
        config = config.model_copy(update={"threads": torch.get_num_threads()})
        inputs, folder = prepared.inputs(_pretrained(config, prepared)), Location(scratch)
        result = _follow(
            finetune(config, inputs, folder, resumable=False), "Training", config.metric
        )
        assert result
        scores = [each["score"] for each in result.evaluations]
        card = model_card(config, max(scores))
        save_model(
            load_model(folder / result.weights),
            prepared.base.tokenizer,
            config.data,
            card,
            out / "model",
        )
    return {
        "model": str(out / "model"),
        "metric": config.metric,
        "score": max(scores),
        "scores": scores,
        "seconds": result.evaluations[-1]["seconds"],
        "held_out": not config.data.dev,
    }


def pretrain_config(config: Config, out: Path) -> None:
    if out.is_file() or (out.exists() and any(out.iterdir())):
        raise InputError(f"{out} is not empty. Give --out a new folder.")
    prepared = Preparer()(config, config.data, labeled=False)
    with (
        borrowed_torch(config.threads),
        new_folder(out.absolute(), replace=True) as partial,
        quiet(),
    ):
        stored = _pretrained(config, prepared)
        assert stored
        transformer = load_transformer(prepared.base.folder, config.model, prepared.base.vocabulary)
        stored.load_into(transformer)
        transformer.save_pretrained(partial)
        shutil.copytree(prepared.base.tokenizer, partial, dirs_exist_ok=True)
