"""Where a batch's pixels come from. ``take(rows)`` gives a fresh N × H × W × C array."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np

from ...progress import progress
from ..files.images import DECODING_THREADS, read_image
from ..outside_images import OutsideImages
from ..pools import ArrayPool
from .batch_steps import as_one_image
from .handover import MixedSizes, of_one_shape
from .shared_images import KEY_BYTES, SharedImages

_CHUNK = 256
_PROBES = 8
_NOT_ABOUT_PIXELS = {'gt_label', 'sample_idx', 'listed_at'}


class OnDemand:
    """Loads each image when it is asked for, through ``steps`` that draw no random numbers."""

    def __init__(self, dataset: Any, steps: list[Callable], shared: SharedImages | None = None) -> None:
        self.dataset, self._steps, self._shared = dataset, steps, shared
        self._settings = repr([(type(step).__name__, vars(step)) for step in steps])

    def run(self, results: dict) -> np.ndarray:
        try:
            for step in self._steps:
                results = step(results)
        except Exception:
            if 'img' not in results:
                read_image(results['img_path'], listed_at=results.get('listed_at', ''))  # its error names the file
            raise
        return np.atleast_3d(results['img'])

    def images(self, rows: np.ndarray) -> Iterator[Any]:
        """Arrays or ``StoredImage``s. All the look-ups go first, before pixels push Python out of the CPU's cache."""
        records = [self.dataset.get_data_info(row) for row in rows.tolist()]
        keys = [None if self._shared is None or 'img' in record else self._key(record) for record in records]
        stored = [key and self._shared and self._shared.get(key) for key in keys]
        return (image or self._load(record, key) for image, record, key in zip(stored, records, keys))

    def _load(self, record: dict, key: bytes | None) -> np.ndarray:
        image = self.run(record)
        if key and self._shared:
            self._shared.put(key, image)
        return image

    def _key(self, record: dict) -> bytes | None:
        """Of all that the pixels depend on, so that a file or a setting that has changed is decoded again."""
        try:
            file = os.stat(record['img_path'])  # noqa: PTH116
        except OSError:
            return None
        given = [item for item in record.items() if item[0] not in _NOT_ABOUT_PIXELS]
        facts = f'{self._settings}{given}{file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns}'
        return hashlib.blake2b(facts.encode(), digest_size=KEY_BYTES).digest()

    def take(self, rows: np.ndarray) -> np.ndarray:
        return np.stack(list(of_one_shape(self.images(rows))))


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
        with ThreadPoolExecutor(DECODING_THREADS if slow else 1) as threads:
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
