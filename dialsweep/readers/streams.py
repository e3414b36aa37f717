"""Opens files, gzipped or not, and reads text from them a line at a time."""

import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from fsspec.core import OpenFile
from fsspec.implementations.local import LocalFileSystem

from dialsweep.messages.errors import InputError
from dialsweep.readers.limits import MAX_LINE_CHARACTERS

STANDARD_INPUT = "standard input"
# Bad bytes are let through so that `_check_utf8` can name their line.
_DECODING: dict[str, Any] = {"encoding": "utf-8-sig", "errors": "surrogateescape"}


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def id_stem(path: Path) -> str:
    """Starts the ids of dialogues that have none. It is the same wherever the file lies."""
    return path.name.partition(".")[0].encode(errors="replace").decode()


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    # `fsspec.open` would take a name with `::` for a chain of URLs, and cannot open a pipe.
    file = OpenFile(LocalFileSystem(), str(path.absolute()), compression="infer")
    try:
        with file if path.is_file() else path.open("rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {reason}.") from None


@contextmanager
def open_text(path: Path | None) -> Iterator[TextIO]:
    """`None` is standard input. Every kind of line break arrives as `\\n`."""
    if path is None:
        text = io.TextIOWrapper(sys.stdin.buffer, **_DECODING)
        try:
            yield text
        finally:
            text.detach()
    else:
        with open_bytes(path) as stream, io.TextIOWrapper(stream, **_DECODING) as text:
            yield text


def _check_utf8(text: str, name: str, first_line: int) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        line = first_line + text.count("\n", 0, error.start)
        raise InputError(
            f"{name}, line {line}: byte {ord(text[error.start]) & 0xFF:#04x} is not UTF-8. "
            'Save the file as UTF-8 (in Excel, "CSV UTF-8").'
        ) from None


def lines(text: TextIO, name: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        _check_utf8(line, name, number)
        if len(line) > MAX_LINE_CHARACTERS and not line.endswith("\n"):
            raise InputError(
                f"{name}, line {number}: longer than the limit of {MAX_LINE_CHARACTERS:,} "
                "characters. Write one dialogue, or one row, a line."
            )
        yield line


def whole_text(path: Path, limit: int, advice: str) -> str:
    """Reads a file that cannot be streamed, without ever holding more than `limit` characters."""
    with open_text(path) as text:
        content = text.read(limit + 1)
    if len(content) > limit:
        raise InputError(f"{path} is one document of more than {limit:,} characters. {advice}")
    _check_utf8(content, str(path), 1)
    return content
