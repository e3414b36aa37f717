"""Recognises a model file that is damaged, or is not what its name says, before anything loads it.

The libraries that read these files fail with messages that name neither the file nor the cause.
"""

import codecs
import json
import zipfile
from collections.abc import Iterable
from pathlib import Path

from safetensors import SafetensorError, safe_open

from dialsweep.messages.errors import InputError

_AGAIN = "Download or copy it again."
_ZIP, _PICKLE = b"PK\x03\x04", b"\x80\x02\x8a\x0a"  # torch.save's new and old formats
_WEB_PAGE = (
    "is a web page that was saved in place of the file. Download it again, from an address with "
    "/resolve/ instead of /blob/."
)
_ANNEX = "is only a git-annex pointer. Run `git annex get` in its repository."
_PROBLEMS_BY_OPENING = {
    b"version https://git-lfs": (
        "is only a Git LFS pointer, because its repository was cloned without Git LFS. "
        "Run `git lfs install` and then `git lfs pull` there."
    ),
    b"/annex/objects/": _ANNEX,
    b"<!doctype html": _WEB_PAGE,
    b"<html>": _WEB_PAGE,
    b"<html ": _WEB_PAGE,
}


def check_model_files(files: Iterable[Path]) -> None:
    """Raises `InputError`, with the file, the cause and the fix, for the first bad file."""
    for file in files:
        try:
            problem = _problem(file)
        except OSError as error:
            problem = f"cannot be read ({error.strerror or error})."
        if problem:
            raise InputError(f"{file} {problem}")


def _problem(file: Path) -> str | None:
    if not file.exists() and file.is_symlink():
        if "annex/objects/" in str(file.readlink()):
            return _ANNEX
        return (
            f"is a link to {file.readlink()}, which is not there. "
            "Copy the model again with the files that it links to, as `cp -rL` does."
        )
    with file.open("rb") as opened:
        head = opened.read(64)
    if not head and file.name != "merges.txt":  # a tokenizer of single characters has no merges
        return f"is empty. {_AGAIN}"
    for opening, problem in _PROBLEMS_BY_OPENING.items():
        if head.lstrip().lower().startswith(opening):
            return problem
    if head.startswith(b"\x1f\x8b\x08"):
        return "is compressed with gzip. Unpack it."
    match file.suffix:
        case ".safetensors":
            return _safetensors_problem(file, head)
        case ".bin":
            return _torch_problem(file, head)
        case ".json" | ".txt":
            return _text_problem(file, head)
    return None


def _is_safetensors(head: bytes) -> bool:
    """The format opens with eight bytes of length, and then a JSON object."""
    return head[8:10] == b'{"'


def _safetensors_problem(file: Path, head: bytes) -> str | None:
    if head.startswith((_ZIP, _PICKLE)):
        return (
            "is not in the safetensors format. It looks like a file from torch.save: if so, "
            "rename it to pytorch_model.bin."
        )
    try:
        with safe_open(file, "numpy"):
            return None
    except SafetensorError as error:
        state = "is damaged or cut short" if _is_safetensors(head) else "is damaged"
        return f"{state} ({error}). {_AGAIN}"


def _torch_problem(file: Path, head: bytes) -> str | None:
    if _is_safetensors(head):
        return "is in the safetensors format. Rename it to model.safetensors."
    if head.startswith(_ZIP):
        return None if zipfile.is_zipfile(file) else f"is damaged or cut short. {_AGAIN}"
    return None if head.startswith(b"\x80") else f"is not a file from torch.save. {_AGAIN}"


def _text_problem(file: Path, head: bytes) -> str | None:
    if head.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "starts with a byte order mark. Save it as UTF-8 without one."
    try:
        text = file.read_text("utf-8")
    except UnicodeDecodeError:
        return f"is damaged: it is not UTF-8 text. {_AGAIN}"
    if "\0\0" in text:  # what a download leaves where it reserved space and then stopped
        return f"is damaged: part of it is filled with zeros. {_AGAIN}"
    if file.suffix != ".json":
        return None
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        return (
            f"is damaged at line {error.lineno}, where it is not valid JSON ({error.msg}). "
            "Correct it, or copy it again."
        )
    return None if isinstance(content, dict) else f"is damaged: it is not a JSON object. {_AGAIN}"
