"""The exported model folder. It needs no hub and no sweep, and transformers loads its encoder."""

import json
import shutil
from pathlib import Path

from safetensors import SafetensorError

from dialsweep.dialogue import Json
from dialsweep.encoder.loading import quiet
from dialsweep.errors import InputError
from dialsweep.files import check_format, new_folder
from dialsweep.location import Location
from dialsweep.prepare.readers import ReadOptions
from dialsweep.tasks.model import Model
from dialsweep.training.hardware import best_device
from dialsweep.training.tensors import load_tensors, load_weights, save_tensors

FORMAT = 1
DESCRIPTION = "dialsweep.json"
HEADS = "heads.safetensors"
_FILES = (DESCRIPTION, HEADS, "config.json", "model.safetensors", "tokenizer.json")


def check_replaceable(folder: Path) -> None:
    if folder.is_file() or (
        folder.exists() and any(folder.iterdir()) and not (folder / DESCRIPTION).exists()
    ):
        raise InputError(
            f"{folder} holds something that dialsweep did not write. Choose another place."
        )


def _head_weights(model: Model) -> Json:
    return {
        k: each for k, each in model.weights().items() if not k.startswith("encoder.transformer.")
    }


def save_model(
    model: Model, tokenizer: Path, options: ReadOptions, card: str, folder: Path
) -> None:
    description = model.describe()
    del description["transformer"]  # config.json has it
    encoder = description["model"]["encoder"]
    description["model"]["encoder"] = Path(encoder).name if encoder.startswith("/") else encoder
    reading = options.model_dump(mode="json", include=set(ReadOptions.model_fields))
    with new_folder(folder, replace=True) as partial, quiet():
        save_tensors(Location(str(partial / HEADS)), _head_weights(model), {})
        model.encoder.transformer.save_pretrained(partial)
        shutil.copytree(tokenizer, partial, dirs_exist_ok=True)
        content = {"format": FORMAT, **description, "reading": reading}
        (partial / DESCRIPTION).write_text(
            json.dumps(content, indent=1, ensure_ascii=False), "utf-8"
        )
        (partial / "README.md").write_text(card, "utf-8")


def find_model(path: Path) -> Path:
    """Takes the folder that `export` or `train` wrote as well as the model inside it."""
    folder = path / "model" if (path / "model" / DESCRIPTION).is_file() else path
    if missing := [name for name in _FILES if not (folder / name).is_file()]:
        hint = "Give the model folder that `dialsweep export` or `dialsweep train` wrote."
        raise InputError(f"{path} is not a whole model: it has no {missing[0]}. {hint}")
    return folder


def open_model(folder: Path) -> tuple[Model, ReadOptions]:
    from transformers import AutoModelForMaskedLM

    texts = {}
    for name in (name for name in _FILES if name.endswith(".json")):
        try:
            texts[name] = json.loads((folder / name).read_text("utf-8"))
        except ValueError:
            raise InputError(
                f"{folder / name} is damaged. Copy or export the model again."
            ) from None
    description = texts[DESCRIPTION]
    check_format(description.get("format"), FORMAT, folder / DESCRIPTION)
    try:
        with quiet():
            model = Model.from_description(
                description, AutoModelForMaskedLM.from_pretrained(folder)
            )
    except SafetensorError:
        raise InputError(
            f"{folder / 'model.safetensors'} is damaged. Copy or export the model again."
        ) from None
    load_weights(_head_weights(model), load_tensors(Location(str(folder / HEADS)))[0])
    return model.to(best_device()), ReadOptions(**description["reading"])
