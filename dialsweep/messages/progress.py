"""All that reaches the terminal: messages and progress bars, and the commands' results.

Labels and file names come from users' data, so their control characters are shown and not obeyed.
A reader that goes away, as `head` does, ends the messages and never the work.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from typing import Any, TextIO, TypeVar, cast

from rich.console import Console
from rich.segment import Segment

T = TypeVar("T")

# All of C0 and C1 but tab and line feed, the overrides of writing direction, and the halves of
# surrogate pairs, which stand for a file name's undecodable bytes.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escapes control characters as JSON does, so that JSON keeps its meaning."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _discard(stream: Any) -> None:
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())


class _Console(Console):
    def render(self, *arguments: Any, **options: Any) -> Iterator[Segment]:
        for each in super().render(*arguments, **options):
            yield each if each.control else each._replace(text=printable(each.text))

    def on_broken_pipe(self) -> None:
        _discard(self.file)


class _PrintableOutput:
    """Stands in for standard output. Its `buffer` is the real one, and changes nothing."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(printable(text))
            self._stream.flush()
        except BrokenPipeError:
            _discard(self._stream)
        return len(text)


@contextmanager
def printable_output() -> Iterator[None]:
    """Makes every `print` in the block safe for a terminal."""
    with redirect_stdout(cast(TextIO, _PrintableOutput(sys.stdout))):
        yield


def write_data(text: str) -> None:
    """Writes CSV or JSON to standard output, in UTF-8. It is exact, except on a terminal."""
    if sys.stdout.isatty():
        text = printable(text.replace("\r\n", "\n"))
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


# Users' text is never read as markup.
console = _Console(stderr=True, markup=False, highlight=False, emoji=False)


def is_live() -> bool:
    return sys.stderr.isatty() and not console.is_dumb_terminal


def say(message: str) -> None:
    console.print(printable(message), soft_wrap=True)


def warn(message: str) -> None:
    console.print(f"Warning: {printable(message)}", style="yellow", soft_wrap=True)


@contextmanager
def meter(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields the function that moves the bar on."""
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    if not is_live():
        yield lambda _: None
        return
    with progress.Progress(
        *columns, console=console, transient=True, redirect_stdout=False
    ) as bars:
        yield partial(bars.advance, bars.add_task(description, total=total))


def counting(items: Iterable[T], description: str) -> Iterator[T]:
    with meter(description, None) as advance:
        for item in items:
            yield item
            advance(1)
