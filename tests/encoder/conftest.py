import json
import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file

from dialsweep.api import open_space
from dialsweep.data.encoder_checks import encoder_warnings


class EditableEncoder:
    """A copy of the small encoder that a test may damage, with a config that uses it."""

    def __init__(self, folder, config):
        self.folder, self.config = folder, config
        self.weights = folder / "model.safetensors"
        config["model"]["encoder"] = str(folder)

    def tensors(self):
        return {name: each.clone() for name, each in load_file(self.weights).items()}

    def edit_tensors(self, edit):
        save_file(edit(self.tensors()), self.weights, metadata={"format": "pt"})

    def drop_tensors(self, part):
        self.edit_tensors(lambda old: {k: each for k, each in old.items() if part not in k})

    def edit_json(self, name, **changes):
        file = self.folder / name
        old = json.loads(file.read_text()) if file.exists() else {}
        file.write_text(json.dumps(old | changes))

    def use_vocabulary(self, words):
        """Leaves vocab.txt as the only file of the tokenizer."""
        for file in self.folder.glob("token*.json"):
            file.unlink()
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "user", "system", *words]
        (self.folder / "vocab.txt").write_text("\n".join(tokens) + "\n", "utf-8")

    def warnings(self, overrides=None):
        return encoder_warnings(open_space(self.config, overrides).default)


@pytest.fixture
def model(encoder, config, tmp_path):
    return EditableEncoder(Path(shutil.copytree(encoder, tmp_path / "encoder")), config)
