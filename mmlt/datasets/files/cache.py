"""Facts about files, kept between commands. The folder is safe to delete."""

import hashlib
import os
import tempfile
import time
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

_MOST_BYTES = 1 << 30
_MOST_FILES = 200
#: Some file systems keep whole seconds, so a file this new could change again and show the same times.
_SETTLING_NS = 2 * 10**9
UNSETTLED = 0


def stamps(paths: Iterable[str], as_of: int | None = None) -> np.ndarray:
    """A number for each path that changes whenever its file does, or ``UNSETTLED`` where that cannot be known."""
    settled = (as_of or time.time_ns()) - _SETTLING_NS

    def stamp(path: str) -> int:
        try:
            status = os.stat(path)  # noqa: PTH116
        except OSError:
            return -1
        if status.st_ctime_ns > settled:
            return UNSETTLED
        facts = b'%b %d %d %d' % (os.fsencode(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return int.from_bytes(hashlib.blake2b(facts, digest_size=8).digest(), 'big', signed=True)

    return np.fromiter(map(stamp, paths), np.int64)


def cache_folder() -> Path:
    return Path(os.environ.get('XDG_CACHE_HOME') or '~/.cache', 'mmlt').expanduser()


def _file(key: str) -> Path:
    return cache_folder() / f'facts-{hashlib.sha256(os.fsencode(key)).hexdigest()[:24]}.npz'


def load(key: str, dtype: np.dtype) -> np.ndarray:
    with suppress(OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
        with np.load(_file(key), allow_pickle=False) as archive:
            rows = archive['rows']
        if rows.dtype == dtype and rows.ndim == 1:
            return rows
    return np.zeros(0, dtype)


def store(key: str, rows: np.ndarray) -> None:
    """Whole or not at all, so that ranks may share the folder. The files written longest ago make room."""
    with suppress(OSError, RuntimeError):
        target = _file(key)
        target.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.NamedTemporaryFile(dir=target.parent, prefix='facts-', delete=False) as file:
            try:
                np.savez(file, rows=rows[: _MOST_BYTES // rows.itemsize - 16])
                file.flush()
                Path(file.name).replace(target)
            finally:
                Path(file.name).unlink(missing_ok=True)
        total = 0
        newest_first = sorted(target.parent.glob('facts-*'), key=lambda path: -path.stat().st_mtime_ns)
        for count, path in enumerate(newest_first, 1):
            total += path.stat().st_size
            if total > _MOST_BYTES or count > _MOST_FILES:
                path.unlink()
