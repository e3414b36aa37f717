"""Messages and progress bars, on standard error. In a pipe, the bars show nothing."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from rich.console import Console

T = TypeVar("T")

# Users' text is never read as markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def is_live() -> bool:
    return sys.stderr.isatty() and not console.is_dumb_terminal


def say(message: str) -> None:
    console.print(message, soft_wrap=True)


def warn(message: str) -> None:
    console.print(f"Warning: {message}", style="yellow", soft_wrap=True)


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
