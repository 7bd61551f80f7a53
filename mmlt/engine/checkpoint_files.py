"""Checkpoint files that survive a kill or a full disk."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import UsageError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path, and move it onto ``path`` once it is written whole."""
    partial = path.with_name(f'.partial{path.suffix}')  # one name, so that kills leave at most one
    try:
        yield partial
        with partial.open('r+b') as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise UsageError(
            f'Could not save {path}: {error.strerror}. Earlier checkpoints are intact. '
            'Make room or fix the folder, then add --resume.'
        ) from error
    finally:
        partial.unlink(missing_ok=True)
