"""Memory that processes share. It has no name, so it is outside ``/dev/shm`` and goes with its last user."""

import ctypes
import os
import sys
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import reduction
from typing import Any

import numpy as np

HAS_MEMORY_FILES = sys.platform == 'linux' and hasattr(ctypes.CDLL(None), 'memfd_create')
_CLOSE_ON_EXEC = 1


def _create(name: str) -> int:
    """Through the C library, as conda's Python is built without ``os.memfd_create``."""
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class MemoryFile:
    """Read and written by copying. Mapping it would cost each worker page tables, and count in each one's RSS."""

    def __init__(self, descriptor: int | None = None, name: str | None = None) -> None:
        self.name = name or f'mmlt-{uuid.uuid4().hex}'
        self._descriptor = _create(self.name) if descriptor is None else descriptor
        weakref.finalize(self, os.close, self._descriptor).atexit = False

    def __reduce__(self) -> tuple:
        return _received, (reduction.DupFd(self._descriptor), self.name)  # for a spawned worker

    @property
    def address(self) -> tuple[str, str]:
        return f'/proc/{os.getpid()}/fd/{self._descriptor}', self.name

    @classmethod
    def at(cls, path: str, name: str) -> 'MemoryFile':
        """Open another process's, by its ``address``."""
        if name not in os.readlink(path):  # noqa: PTH115
            raise FileNotFoundError(f'{path} is another file in this container')
        return cls(os.open(path, os.O_RDWR), name)

    def read(self, size: int, offset: int) -> bytes:
        """What was never written reads as zeros."""
        return os.pread(self._descriptor, size, offset).ljust(size, b'\0')

    def read_into(self, array: np.ndarray, offset: int) -> None:
        view = array.reshape(-1).view(np.uint8).data
        while view:  # one call moves 2 GB at most
            done = os.preadv(self._descriptor, [view], offset)
            if not done:
                raise EOFError(f'{self.name} ends at {offset}')
            view, offset = view[done:], offset + done

    def write(self, content: bytes | np.ndarray, offset: int) -> None:
        view = memoryview(content if isinstance(content, bytes) else np.ascontiguousarray(content).data).cast('B')
        while view:
            done = os.pwrite(self._descriptor, view, offset)
            view, offset = view[done:], offset + done

    def claim(self) -> bool:
        """Lock it until this process ends, unless another has."""
        try:
            os.lockf(self._descriptor, os.F_TLOCK, 0)
        except OSError:
            return False
        return True

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Against other processes. The kernel unlocks for one that is killed."""
        os.lockf(self._descriptor, os.F_LOCK, 0)
        try:
            yield
        finally:
            os.lockf(self._descriptor, os.F_ULOCK, 0)


def _received(duplicate: Any, name: str) -> MemoryFile:
    return MemoryFile(duplicate.detach(), name)
