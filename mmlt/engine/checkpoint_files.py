"""Files that survive a kill or a full disk."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import UsageError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path, and move it onto ``path`` once it is written whole."""
    # Checkpoints share one name, so that kills leave at most one behind.
    partial = path.with_name(
        f'.partial{path.suffix}' if path.suffix == '.pth' else f'.{path.name}.partial{path.suffix}'
    )
    try:
        yield partial
        with partial.open('r+b') as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise UsageError(
            f'Could not save {path}: {error.strerror}. Earlier files are intact. '
            'Make room or fix the folder, and run the command again. Training carries on with --resume.'
        ) from error
    finally:
        partial.unlink(missing_ok=True)
