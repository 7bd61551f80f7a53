"""Where a batch's pixels come from. Each source's ``take(rows)`` gives a fresh N × H × W × C array."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np

from ...errors import UsageError
from ...progress import progress
from ..outside_images import OutsideImages
from ..pools import ArrayPool
from .batch_steps import as_one_image

_CHUNK = 256
_PROBES = 8


class MixedSizes(UsageError):
    pass


class OnDemand:
    """Reads and transforms each image when it is asked for."""

    def __init__(self, dataset: Any, steps: list[Callable]) -> None:
        self.dataset, self._steps = dataset, steps

    def run(self, results: dict) -> np.ndarray:
        for step in self._steps:
            results = step(results)
        return np.atleast_3d(results['img'])

    def take(self, rows: np.ndarray) -> np.ndarray:
        images = [self.run(self.dataset.get_data_info(row)) for row in rows.tolist()]
        if len(shapes := {image.shape for image in images}) > 1:
            raise MixedSizes(
                f'Images leave the pipeline in different shapes, such as {sorted(shapes)[:2]}. '
                "Add dict(type='Resize', scale=...) to it."
            )
        return np.stack(images)


class Decoded:
    """All the images of a small data set in one array. It lives for one run, so it is never stale."""

    def __init__(self, source: OnDemand) -> None:
        first = source.take(np.array([0]))
        rows = np.arange(len(source.dataset))
        self._images = np.empty((len(rows), *first.shape[1:]), first.dtype)

        def fill(chunk: np.ndarray) -> None:
            images = source.take(chunk)
            if images.shape[1:] != first.shape[1:]:
                raise MixedSizes
            self._images[chunk] = images

        start = time.perf_counter()
        fill(rows[:_PROBES])
        # Threads repay their cost only where decoding, which frees the interpreter, is most of the work.
        slow = (time.perf_counter() - start) / _PROBES > 5e-4
        chunks = np.split(rows, rows[_CHUNK::_CHUNK])
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8) if slow else 1) as threads:
            list(progress(threads.map(fill, chunks), 'Decoding images', len(chunks)))

    def take(self, rows: np.ndarray) -> np.ndarray:
        return self._images[rows]


class Mapped:
    """A ``.npy`` pool whose images need no fitting, read straight from the file."""

    def __init__(self, outside: OutsideImages) -> None:
        self._pool: Any = outside.pool
        self._wants_rgb = outside.wants_rgb

    @staticmethod
    def suits(source: OnDemand) -> bool:
        outside = source.dataset
        if not (isinstance(outside, OutsideImages) and isinstance(outside.pool, ArrayPool)):
            return False
        shape = outside.pool.array.shape[1:]
        fitted = outside.get_data_info(0)['img']
        if shape[2:] != (3,) or fitted.shape != shape or fitted.dtype != np.uint8:
            return False
        noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
        return np.array_equal(source.run({'img': noise.copy()}), noise)

    def take(self, rows: np.ndarray) -> np.ndarray:
        images = np.ascontiguousarray(self._pool.array[rows])
        return images if self._wants_rgb else as_one_image(cv2.cvtColor, images, cv2.COLOR_RGB2BGR)


Source = OnDemand | Decoded | Mapped
