"""Checkpoint files that survive a kill or a full disk."""

import os
import re
import zipfile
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


def _step(path: Path) -> int:
    numbers = re.findall(r'\d+', path.stem)
    return int(numbers[-1]) if numbers else 0


def newest_checkpoint(work_dir: str | Path) -> Path | None:
    """The latest whole checkpoint, even where ``last_checkpoint`` is behind or the folder has moved."""
    folder = Path(work_dir)
    pointer = folder / 'last_checkpoint'
    named = Path(pointer.read_text().strip() if pointer.is_file() else '')
    named = folder / named.name if (folder / named.name).is_file() else named
    found = [*folder.glob('epoch_*.pth'), *folder.glob('iter_*.pth'), named]
    whole = [path for path in found if path.is_file() and zipfile.is_zipfile(path)]
    if not whole and len(found) > 1:
        raise UsageError(f'No checkpoint in {folder} is whole. Remove them to start again.')
    # Older files with higher numbers are left from an earlier run in the same folder.
    since = named.stat().st_mtime if named in whole else 0
    return max((path for path in whole if path.stat().st_mtime >= since), key=_step, default=None)
