"""Notes, and the progress of long steps, on standard error."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator

from mmengine.dist import is_main_process
from rich.console import Console
from rich.progress import track

from .text import printable

_SECONDS_BETWEEN_LINES = 20
_shown = threading.Lock()


def say(text: str) -> None:
    """A note beside a command's output."""
    if is_main_process():
        print(printable(text), file=sys.stderr, flush=True)


def progress[T](items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Shows how far the items have got, unless they are part of a step that is already shown."""
    if not _shown.acquire(blocking=False):
        yield from items
        return
    try:
        yield from _tracked(items, description, total)
    finally:
        _shown.release()


def _tracked[T](items: Iterable[T], description: str, total: int) -> Iterator[T]:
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
