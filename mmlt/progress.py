"""Progress of long steps, on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar('T')
_SECONDS_BETWEEN_LINES = 20


def progress(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """A bar on a terminal. In a job's log file, where a bar would show only at the end, a line now and then."""
    if sys.stderr.isatty():
        yield from track(items, description, total, console=Console(stderr=True), transient=True)
        return
    last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            print(f'{description}: {done / total:.0%}', file=sys.stderr, flush=True)
