"""A model file that is damaged, or is not what its name says, is refused by name."""

import io
import random

import pytest
import torch
from transformers import AutoModelForMaskedLM

from dialsweep.messages.errors import InputError

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a21\nsize 12345\n"
FILES = ["model.safetensors", "pytorch_model.bin", "config.json", "tokenizer.json", "vocab.txt"]


def torch_bytes(content):
    torch.save(content, buffer := io.BytesIO())
    return buffer.getvalue()


def file_in_use(model, name):
    """Rewrites the encoder so that it depends on the file of that name."""
    if name == "pytorch_model.bin":
        (model.folder / name).write_bytes(torch_bytes(model.tensors()))
        model.weights.unlink()
    if name == "vocab.txt":
        model.use_vocabulary(["table", "for", "two"])
    return model.folder / name


@pytest.mark.parametrize("name", [*FILES, "tokenizer_config.json"])
@pytest.mark.parametrize("content", [POINTER, b""])
def test_something_else_in_place_of_a_file_is_named(model, name, content):
    file = file_in_use(model, name)
    file.write_bytes(content)
    with pytest.raises(InputError, match="tokenizer" if name == "vocab.txt" else name):
        model.warnings()


@pytest.mark.parametrize("name", FILES[:-1])
def test_a_file_that_was_cut_short_is_named(model, name):
    file = file_in_use(model, name)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name}.* cannot be used"):
        model.warnings()


@pytest.mark.parametrize("name", FILES)
def test_a_broken_link_is_named(model, name):
    file = file_in_use(model, name)
    file.unlink()
    file.symlink_to("../../blobs/4d7a21")
    with pytest.raises(InputError, match=name):
        model.warnings()


@pytest.mark.parametrize(
    "wrap", [lambda tensors: {"state_dict": tensors, "epoch": 3}, lambda _: torch.nn.Linear(2, 2)]
)
def test_a_torch_file_that_is_not_a_dictionary_of_weights_is_refused(model, wrap):
    content = torch_bytes(wrap(model.tensors()))
    file_in_use(model, "pytorch_model.bin").write_bytes(content)
    with pytest.raises(InputError, match=r"missing 37 of|pytorch_model\.bin cannot be used"):
        model.warnings()


def test_a_missing_shard_is_named(model):
    transformer = AutoModelForMaskedLM.from_pretrained(model.folder)
    transformer.save_pretrained(model.folder, max_shard_size="100KB")
    model.weights.unlink(missing_ok=True)
    assert model.warnings() == []
    last = max(model.folder.glob("model-*.safetensors"))
    last.unlink()
    with pytest.raises(InputError, match=last.name):
        model.warnings()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config.json", "{}"),
        ("config.json", "[]"),
        ("config.json", '{"model_type": "gpt2"}'),
        ("config.json", '{"model_type": "bart"}'),
        ("config.json", '{"model_type": "bert", "hidden_size": "wide"}'),
        ("tokenizer.json", '{"error": "Entry not found"}'),
    ],
)
def test_json_that_describes_something_else_is_named(model, name, content):
    (model.folder / name).write_text(content)
    with pytest.raises(InputError, match=name):
        model.warnings()


def test_files_that_are_never_read_may_be_pointers(model):
    for name in ("pytorch_model.bin", "vocab.txt", "spiece.model", "model-fp16.safetensors"):
        (model.folder / name).write_bytes(POINTER)
    assert model.warnings() == []
    model.weights.write_bytes(POINTER)
    assert model.warnings({"model.init": "random"}) == []


@pytest.mark.parametrize("seed", range(8))
def test_random_damage_to_the_start_of_a_file_is_refused(model, seed):
    draw, file = random.Random(seed), file_in_use(model, FILES[seed % 4])
    content, at = file.read_bytes(), draw.randrange(100)
    file.write_bytes(content[:at] + draw.randbytes(200) + content[at + 200 :])
    with pytest.raises(InputError, match=file.name):
        model.warnings()
