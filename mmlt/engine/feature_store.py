"""Keep what a frozen backbone gave for each image, so that no image passes through it twice."""

import hashlib
import logging
import os
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from mmengine.logging import print_log

from ..datasets.files.cache import cache_folder
from ..errors import UsageError

_DEFAULT_MB = 2048
_SECONDS_TO_WAIT = 30  # for another process to finish writing


class FeatureStore:
    """Vectors in one SQLite file, which several processes may share and anyone may delete at any time.

    Past its bound, the oldest vectors go. A store that cannot be used costs time and nothing else.

    Args:
        method: stands for everything but the image that the vectors depend on. Without one, nothing is stored.
    """

    def __init__(self, method: bytes | None) -> None:
        self.path = cache_folder() / 'features.sqlite'
        megabytes = os.environ.get('MMLT_STORE_MB') or str(_DEFAULT_MB)
        if not megabytes.isdecimal():
            raise UsageError(f'MMLT_STORE_MB is {megabytes!r}. Give it a whole number of megabytes, or 0 for no store.')
        self._method = hashlib.sha256(method or b'').digest()
        self._most_bytes = int(megabytes) << 20 if method else 0

    def key(self, image: dict) -> bytes | None:
        """Of a data set's record. An image whose content cannot be read from here has none, and is not stored."""
        if not self._most_bytes:
            return None
        if 'img' in image:
            pixels = np.asarray(image['img'])
            layout, content = [pixels.shape, pixels.dtype.str], pixels.tobytes()
        else:
            try:
                layout, content = sorted((image.get('decoding') or {}).items()), Path(image['img_path']).read_bytes()
            except (KeyError, OSError):
                return None
        return hashlib.sha256(self._method + repr(layout).encode() + hashlib.sha256(content).digest()).digest()

    def read(self, keys: Sequence[bytes | None]) -> list[np.ndarray | None]:
        found: list[np.ndarray | None] = [None] * len(keys)
        if any(keys):
            with self._unless_broken(), self._transaction('DEFERRED') as database:
                for index, key in enumerate(keys):
                    row = database.execute('SELECT vector, checksum FROM features WHERE key = ?', (key,)).fetchone()
                    if key and row and zlib.crc32(key + row[0]) == row[1]:
                        found[index] = np.frombuffer(row[0], '<f4')
        return found

    def write(self, keys: Sequence[bytes | None], vectors: np.ndarray) -> None:
        blobs = [(key, vector.astype('<f4').tobytes()) for key, vector in zip(keys, vectors) if key]
        if not (blobs and self._most_bytes):
            return
        with self._unless_broken(), self._transaction('IMMEDIATE') as database:
            rows = [(key, blob, zlib.crc32(key + blob)) for key, blob in blobs]
            database.executemany('REPLACE INTO features VALUES (?, ?, ?)', rows)
            while _bytes_in_use(database) > self._most_bytes:
                database.execute('DELETE FROM features WHERE rowid < (SELECT MIN(rowid) + 64 FROM features)')

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, _SECONDS_TO_WAIT, isolation_level=None)) as database, database:
            database.execute('CREATE TABLE IF NOT EXISTS features (key BLOB UNIQUE, vector BLOB, checksum INTEGER)')
            database.execute(f'BEGIN {kind}')
            yield database

    @contextmanager
    def _unless_broken(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if self._most_bytes:
                self._most_bytes = 0
                message = f'Going on without {self.path} ({error}). Delete it, or set XDG_CACHE_HOME to a local folder.'
                print_log(message, logger='current', level=logging.WARNING)


def _bytes_in_use(database: sqlite3.Connection) -> int:
    names = ('page_count', 'freelist_count', 'page_size')
    pages, free, size = (database.execute(f'PRAGMA {name}').fetchone()[0] for name in names)
    return (pages - free) * size
