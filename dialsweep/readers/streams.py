"""Opens files, gzipped or not, and reads text from them a line at a time."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from dialsweep.messages.errors import InputError

STANDARD_INPUT = "standard input"
MAX_LINE_CHARACTERS = 16_000_000


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def id_stem(path: Path) -> str:
    """Starts the ids of dialogues that have none. It is the same wherever the file lies."""
    return path.name.partition(".")[0].encode(errors="replace").decode()


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {reason}.") from None


def read_lines(path: Path | None, limit: int = MAX_LINE_CHARACTERS) -> Iterator[str]:
    """`None` is standard input. Every kind of line break arrives as `\\n`."""
    with open_bytes(path) if path else nullcontext(sys.stdin.buffer) as stream:
        # Bad bytes are let through, so that an error can name their line.
        text = io.TextIOWrapper(stream, "utf-8-sig", errors="surrogateescape")
        try:
            for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
                line.encode()
                if len(line.removesuffix("\n")) > limit:
                    raise InputError(
                        f"{path or STANDARD_INPUT}, line {number}: longer than the limit of "
                        f"{limit:,} characters. Write one dialogue, or one row, a line."
                    )
                yield line
        except UnicodeEncodeError as error:
            raise InputError(
                f"{path or STANDARD_INPUT}, line {number}: byte {ord(line[error.start]) & 255:#04x}"
                ' is not UTF-8. Save the file as UTF-8 (in Excel, "CSV UTF-8").'
            ) from None
        finally:
            text.detach()  # or it would close standard input


def whole_text(path: Path, limit: int, advice: str) -> str:
    """Reads a file that cannot be streamed, up to `limit` characters."""
    content = io.StringIO()
    for line in read_lines(path, limit):
        content.write(line)
        if content.tell() > limit:
            raise InputError(f"{path} is one document of more than {limit:,} characters. {advice}")
    return content.getvalue()
