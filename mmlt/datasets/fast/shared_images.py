"""Decoded images in memory that all the workers and ranks of a node share, for one run."""

import logging
import socket
import struct
import time

import numpy as np
from mmengine.dist import all_gather_object, get_rank
from mmengine.logging import print_log

from .free_memory import free_memory
from .memory_file import HAS_MEMORY_FILES, MemoryFile

KEY_BYTES = 16
_STATE = struct.Struct('2q')  # the bytes that are taken, and those that were found to be free
_LINK = struct.Struct('q')
_ENTRY = struct.Struct(f'q{KEY_BYTES}s3i')  # the bucket's next entry, the key and the shape; the pixels follow
_BUCKETS = 1 << 20
_FIRST_ENTRY = _STATE.size + _BUCKETS * _LINK.size
_STEP = 64 << 20
_ALWAYS_FREE = 1 << 30
_SECONDS_WHEN_FULL = 30


class StoredImage:
    """``np.asarray`` gives a copy of it, and ``image[rows, columns]`` a copy for which only those rows are read."""

    def __init__(self, file: MemoryFile, offset: int, shape: tuple[int, ...]) -> None:
        self._file, self._offset, self.shape = file, offset, shape

    def __getitem__(self, window: tuple[slice, slice]) -> np.ndarray:
        height, width, channels = self.shape
        top, bottom, _ = window[0].indices(height)
        rows = np.empty((bottom - top, width, channels), np.uint8)
        self._file.read_into(rows, self._offset + top * width * channels)
        return rows[:, window[1]]

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        return self[:, :]


class SharedImages:
    """A hash table that only grows. An epoch reads each image once, so evicting one would gain nothing.

    Args:
        limit: in bytes. With None, it grows while as much memory stays free as it holds.
        ranks: how many share it.
    """

    def __init__(self, file: MemoryFile, limit: int | None = None, ranks: int = 1) -> None:
        self._file, self._limit, self._ranks = file, limit, ranks
        self._full_until = 0.0

    @classmethod
    def of_this_node(cls, limit: int | None) -> 'SharedImages | None':
        """Every rank must call this. Each takes the memory of the first rank on its node."""
        file, node = MemoryFile() if HAS_MEMORY_FILES else None, socket.gethostname()
        everyone = all_gather_object((node, get_rank(), file and file.address))
        neighbours = [(rank, address) for host, rank, address in everyone if host == node]
        if file is None or limit == 0:
            return None
        first, address = neighbours[0]
        try:
            return cls(file if first == get_rank() else MemoryFile.at(*address), limit, len(neighbours))
        except OSError as error:
            message = f"Rank {get_rank()} decodes every image each time, as it cannot reach rank {first}'s: {error}"
            print_log(message, 'current', logging.ERROR)  # the only level that other ranks than 0 print
            return None

    @property
    def nbytes(self) -> int:
        return _STATE.unpack(self._file.read(_STATE.size, 0))[0]

    def get(self, key: bytes) -> StoredImage | None:
        with self._file.locked():
            (place,) = _LINK.unpack(self._file.read(_LINK.size, _bucket(key)))
        while place:  # an entry never changes once it is linked
            following, found, *shape = _ENTRY.unpack(self._file.read(_ENTRY.size, place))
            if found == key:
                return StoredImage(self._file, place + _ENTRY.size, tuple(shape))
            place = following
        return None

    def put(self, key: bytes, image: np.ndarray) -> None:
        """Keep an H × W × C image, if it is of bytes and there is room."""
        if image.dtype != np.uint8 or time.monotonic() < self._full_until:
            return
        try:
            place = self._reserve(_ENTRY.size + image.nbytes)
            self._file.write(image, place + _ENTRY.size)
            with self._file.locked():
                (following,) = _LINK.unpack(self._file.read(_LINK.size, _bucket(key)))
                self._file.write(_ENTRY.pack(following, key, *image.shape), place)
                self._file.write(_LINK.pack(place), _bucket(key))
        except (MemoryError, OSError):
            self._full_until = time.monotonic() + _SECONDS_WHEN_FULL

    def _reserve(self, size: int) -> int:
        with self._file.locked():
            taken, allowed = _STATE.unpack(self._file.read(_STATE.size, 0))
            if taken + size > allowed:
                allowed = taken + min(self._room(taken), size + _STEP)
            if taken + size > allowed:
                raise MemoryError
            self._file.write(_STATE.pack(taken + size, allowed), 0)
        return _FIRST_ENTRY + taken

    def _room(self, taken: int) -> int:
        """Asked again at every step of growth, so that it gives way to the training and to other jobs."""
        free = free_memory(taken, self._ranks)
        return int(min(free - _ALWAYS_FREE, (free - taken) / 2 if self._limit is None else self._limit - taken))


def _bucket(key: bytes) -> int:
    return _STATE.size + int.from_bytes(key[:4], 'little') % _BUCKETS * _LINK.size
