"""Progress bars with the time left, on a terminal's stderr."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def track(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    if total < 2 or not sys.stderr.isatty():
        yield from items
        return
    from rich import console, markup, progress

    with progress.Progress(console=console.Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        yield from bars.track(items, total=total, description=markup.escape(description))
