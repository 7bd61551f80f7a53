"""Pass batches from workers to the main process through memory that is used again.

torch takes fresh pages of ``/dev/shm`` for each batch, which costs as much as cropping and resizing its images.
"""

from collections.abc import Iterable, Iterator
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch.utils.data import get_worker_info

from ...errors import UsageError
from .memory_file import HAS_MEMORY_FILES, MemoryFile

# A tray's first byte says whether it holds a batch that has not been collected.
_EMPTY, _FULL = b'\0', b'\1'
_PIXELS_AT = 64
_trays_by_name: WeakValueDictionary[str, MemoryFile] = WeakValueDictionary()


class MixedSizes(UsageError):
    pass


def of_one_shape(images: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    shape = None
    for image in images:
        if image.shape != (shape := shape or image.shape):
            raise MixedSizes(
                f'Images leave the pipeline in different shapes, such as {sorted([shape, image.shape])}. '
                "Add dict(type='Resize', scale=...) to it."
            )
        yield image


class Handover:
    """Each worker has a tray for each batch that it may be ahead."""

    def __init__(self, workers: int = 0, batches_ahead: int = 0, pinned: bool = False) -> None:
        self._trays = [[MemoryFile() for _ in range(batches_ahead * HAS_MEMORY_FILES)] for _ in range(workers)]
        self._pinned = pinned
        self._own: list[MemoryFile] | None = None
        _trays_by_name.update({tray.name: tray for trays in self._trays for tray in trays})

    def send(self, images: Iterable[np.ndarray]) -> Any:
        """What becomes an N × H × W × C tensor by the time it is in the main process."""
        tray = next((tray for tray in self._own_trays() if tray.read(1, 0) == _EMPTY), None)
        if tray is None:
            return torch.from_numpy(np.stack(list(of_one_shape(images))))
        for index, image in enumerate(of_one_shape(images)):
            tray.write(image, _PIXELS_AT + index * image.nbytes)
        tray.write(_FULL, 0)
        return _Ticket(tray.name, (index + 1, *image.shape), image.dtype, self._pinned)

    def _own_trays(self) -> list[MemoryFile]:
        """A hook may start a second set of workers beside the first, or end a set with batches uncollected."""
        worker = get_worker_info()
        if worker and self._own is None:
            self._own = [tray for trays in self._trays[worker.id : worker.id + 1] for tray in trays if tray.claim()]
            for tray in self._own:
                tray.write(_EMPTY, 0)
        return self._own or []


class _Ticket:
    """Unpickling collects the batch, so a tray is emptied even where the loader then throws its batch away."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple:
        return _collect, self._arguments


def _collect(name: str, shape: tuple[int, ...], dtype: np.dtype, pinned: bool) -> torch.Tensor:
    images, tray = torch.from_numpy(np.empty(shape, dtype)), _trays_by_name[name]
    if pinned:
        images = torch.empty_like(images, pin_memory=True)
    tray.read_into(images.numpy(), _PIXELS_AT)
    tray.write(_EMPTY, 0)
    return images
