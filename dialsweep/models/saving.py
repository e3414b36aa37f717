"""The exported model folder. It needs no hub and no sweep, and opening it runs none of its code."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from dialsweep.core.dialogue import Json
from dialsweep.encoder.checkpoints import AGAIN, first_line, load_checkpoint, naming
from dialsweep.encoder.loading import quiet
from dialsweep.messages.errors import InputError, suggest
from dialsweep.readers import ReadOptions
from dialsweep.serving.standalone import load_tokenizer
from dialsweep.storage.files import check_format, write_file
from dialsweep.storage.location import Location
from dialsweep.storage.replacing import recover_around
from dialsweep.tasks import TASKS
from dialsweep.tasks.model import Model
from dialsweep.tasks.scope import Scope
from dialsweep.training.hardware import best_device
from dialsweep.training.tensors import load_tensors, load_weights, save_tensors

FORMAT = 1
DESCRIPTION = "dialsweep.json"
HEADS = "heads.safetensors"
SCOPE = "scope.safetensors"
CARD = "README.md"
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
_NEEDED = (DESCRIPTION, HEADS, "config.json", "model.safetensors", "tokenizer.json")
MODEL_FILES = (*_NEEDED, "tokenizer_config.json", SCOPE, CARD)
"""Every file that an export may write in a model's folder. Any other file there is the user's."""
_NAMES_CODE = ("auto_map", "custom_", "_implementation", "quantization_config", "_weights")
"""Parts of the keys in config.json that make transformers import code or open other files."""


def _head_weights(model: Model) -> Json:
    return {
        k: each for k, each in model.weights().items() if not k.startswith("encoder.transformer.")
    }


def save_encoder(transformer: Any, tokenizer: Path, folder: Path) -> None:
    """Writes what transformers loads. Every file gets the mode that the user's umask gives."""
    try:
        with quiet():
            transformer.save_pretrained(folder)
    except SafetensorError as error:  # it keeps only the text of the system's error
        if found := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(found[1]), os.strerror(int(found[1])), str(folder.parent)) from None
        raise
    for file in filter(Path.exists, (tokenizer / name for name in _TOKENIZER_FILES)):
        shutil.copyfile(file, folder / file.name)
    for file in folder.glob("*.safetensors"):  # safetensors makes them readable by the owner alone
        shutil.copymode(folder / "tokenizer.json", file)


def save_description(model: Model, options: ReadOptions, folder: Path) -> None:
    description = model.describe()
    del description["transformer"]  # config.json has it
    encoder = description["model"]["encoder"]
    description["model"]["encoder"] = Path(encoder).name if encoder.startswith("/") else encoder
    content = {
        "format": FORMAT,
        **description,
        "has_scope": bool(model.scope),
        "reading": options.model_dump(mode="json", include=set(ReadOptions.model_fields)),
    }
    write_file(folder / DESCRIPTION, json.dumps(content, indent=1, ensure_ascii=False).encode())


def save_model(
    model: Model, tokenizer: Path, options: ReadOptions, card: str, folder: Path
) -> None:
    save_tensors(Location(str(folder / HEADS)), _head_weights(model), {})
    if model.scope:
        save_tensors(Location(str(folder / SCOPE)), model.scope.state_dict(), {})
    save_encoder(model.encoder.transformer, tokenizer, folder)
    save_description(model, options, folder)
    (folder / CARD).write_text(card, "utf-8", "backslashreplace")


def _from_hub(name: str) -> Path:
    """Downloads the model's own files and no others, so no code and no pickle."""
    from huggingface_hub import snapshot_download

    repository, _, revision = name.removeprefix("hf:").partition("@")
    patterns = [f"{inside}{each}" for inside in ("", "model/") for each in MODEL_FILES]
    try:
        with quiet():
            return Path(
                snapshot_download(repository, revision=revision or None, allow_patterns=patterns)
            )
    except Exception as error:  # the hub's client raises its HTTP library's errors as well
        raise InputError(
            f"{name} could not be fetched from the hub ({first_line(error)}). Write "
            "hf:OWNER/NAME, and run `hf auth login` first if the model is private."
        ) from error


def find_model(path: Path) -> Path:
    """Takes a model's folder, the folder that `export` or `train` wrote, or `hf:OWNER/NAME`."""
    root = _from_hub(str(path)) if str(path).startswith("hf:") else path
    recover_around(root)
    folder = root / "model" if (root / "model" / DESCRIPTION).is_file() else root
    if missing := [name for name in _NEEDED if not (folder / name).is_file()]:
        hint = "Give the model folder that `dialsweep export` or `dialsweep train` wrote."
        lack = (
            f"is not a whole model: it has no {missing[0]}" if root.exists() else "does not exist"
        )
        raise InputError(f"{path} {lack}. {hint}")
    return folder


def _encoder_config(file: Path) -> Any:
    from transformers import AutoConfig

    with naming(
        [file], "dialsweep runs no code from a model's folder, so transformers must have its type."
    ):
        given = json.loads(file.read_bytes()).items()
        plain = {key: each for key, each in given if not any(part in key for part in _NAMES_CODE)}
        return AutoConfig.for_model(**plain)


def check_tokenizer(folder: Path, fix: str = AGAIN) -> None:
    with naming([folder / "tokenizer.json"], fix):
        load_tokenizer(folder / "tokenizer.json")


def open_model(folder: Path) -> tuple[Model, ReadOptions]:
    with naming([folder / DESCRIPTION]):
        description = json.loads((folder / DESCRIPTION).read_bytes())
        check_format(description.get("format"), FORMAT, folder / DESCRIPTION)
    check_tokenizer(folder)
    if (task := str(description.get("task"))) not in TASKS:
        raise InputError(
            f"{folder} is a model for task {task!r}, which is not registered here. "
            f"{suggest(task, TASKS)} For a task of your own, call register_task first."
        )
    if (folder / "adapter_config.json").exists():  # transformers would load the model that it names
        raise InputError(f"{folder / 'adapter_config.json'} is no part of the model. Remove it.")
    with quiet(), naming([folder / "model.safetensors", folder / "config.json"]):
        transformer, gaps = load_checkpoint(folder, _encoder_config(folder / "config.json"))
    gaps.refuse(folder)
    with naming([folder / DESCRIPTION], "Copy the model again, or upgrade dialsweep."):
        model = Model.from_description(description, transformer)
        options = ReadOptions(**description["reading"])
    load_weights(_head_weights(model), load_tensors(Location(str(folder / HEADS)))[0])
    if description.get("has_scope"):
        model.scope = Scope.from_tensors(load_tensors(Location(str(folder / SCOPE)))[0])
    return model.to(best_device()), options
