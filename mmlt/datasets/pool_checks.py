"""Find what is wrong with a pool before the first step."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from ..errors import UsageError
from ..text import printable
from .digests import digest, digests_of
from .files.facts import read_facts
from .pools import DatasetPool, FolderPool, Pool
from .wrappers import ImageInfos, lists_its_images

_SHOWN = 5


def check_pool(pool: Pool, scored: Sequence[Any]) -> None:
    """Refuse a pool with files that cannot be read, or with images of the ``scored`` data sets."""
    files = pool.paths() if isinstance(pool, FolderPool | DatasetPool) else []
    facts, faults = read_facts(files, f'pool {files[:1]}')
    if faults:
        listed = '\n  '.join(map(printable, list(faults.values())[:_SHOWN]))
        raise UsageError(f"{len(faults):,} of the pool's files cannot be used:\n  {listed}")
    for dataset in filter(lists_its_images, scored):
        if files and 'img' not in ImageInfos(dataset)[0]:
            shared = np.isin(facts['digest'], digests_of(dataset))
        else:
            shared = _same_pixels(pool, DatasetPool(dataset))
        if shared.any():
            first = files[shared.argmax()] if files else f'number {shared.argmax()}'
            raise UsageError(
                f"{shared.sum():,} of the pool's images are also validation or test images, such as {first}. "
                'Training on them would change the score. Take them out of the pool.'
            )


def _same_pixels(pool: Pool, scored: Pool) -> np.ndarray:
    if pool[0].shape[:2] != scored[0].shape[:2]:
        return np.zeros(len(pool), bool)  # images in memory have one size, so there is no need to decode the others

    def digests(images: Pool) -> list[int]:
        return [digest(_in_colour(images[row]).tobytes()) for row in range(len(images))]

    return np.isin(digests(pool), digests(scored))


def _in_colour(image: np.ndarray) -> np.ndarray:
    return image if image.shape[2:] == (3,) else cv2.cvtColor(np.ascontiguousarray(image), cv2.COLOR_GRAY2BGR)
