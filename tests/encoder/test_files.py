"""A model file that is damaged, or is not what its name says, is named with its cause."""

import gzip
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
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda _: POINTER, "Git LFS pointer.*`git lfs pull`"),
        (lambda _: b"\n<!DOCTYPE html>\n<html></html>", "is a web page"),
        (lambda _: b"", "is empty"),
        (gzip.compress, "gzip"),
    ],
)
@pytest.mark.slow
def test_something_else_in_place_of_a_file_is_named(model, name, damage, message):
    file = file_in_use(model, name)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(InputError, match=f"model.encoder: {file} .*{message}"):
        model.warnings()


@pytest.mark.parametrize("name", FILES[:-1])
def test_a_file_that_was_cut_short_is_named(model, name):
    file = file_in_use(model, name)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        model.warnings()


@pytest.mark.parametrize("name", FILES)
def test_a_broken_link_is_named(model, name):
    file = file_in_use(model, name)
    file.unlink()
    file.symlink_to("../../blobs/4d7a21")
    with pytest.raises(InputError, match=f"{name} is a link to ../../blobs/4d7a21"):
        model.warnings()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["config.json", "vocab.txt"])
def test_a_byte_order_mark_is_named(model, name, encoding):
    file = file_in_use(model, name)
    file.write_text(file.read_text(), encoding)
    with pytest.raises(InputError, match=f"{name} starts with a byte order mark"):
        model.warnings()


def test_weights_under_the_name_of_the_other_format_are_told_their_right_name(model):
    old = torch_bytes(model.tensors())
    model.weights.rename(model.folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"Rename it to model\.safetensors"):
        model.warnings()
    model.weights.write_bytes(old)
    with pytest.raises(InputError, match=r"rename it to pytorch_model\.bin"):
        model.warnings()
    model.weights.replace(model.folder / "pytorch_model.bin")
    assert model.warnings() == []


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
