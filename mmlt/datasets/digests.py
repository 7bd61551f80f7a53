"""Tell images apart by their contents, whatever they are called and wherever they lie."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ..progress import progress
from .wrappers import locate

_CHUNK = 512
_THREADS = 8  # they mostly wait for the disk


def digest(content: bytes) -> int:
    """64 bits of SHA-256, as a signed number. Checkpoints store these, so it must never change."""
    return int.from_bytes(hashlib.sha256(content).digest()[:8], 'big', signed=True)


def image_digest(info: dict) -> int:
    """Of what a data set's ``get_data_info`` names: pixels in memory, a file, or failing those its address."""
    if 'img' in info:
        return digest(np.asarray(info['img']).tobytes())
    address = info.get('img_path', repr(info))
    try:
        return digest(Path(address).read_bytes())
    except OSError:  # on an object store, or a fault that loading will name
        return digest(os.fsencode(address))


def _leaf_digests(leaf: Any, rows: np.ndarray) -> np.ndarray:
    if hasattr(leaf, 'digests'):  # a data set that knows them already
        return leaf.digests()[rows]

    def read(chunk: Sequence[int]) -> list[int]:
        return [image_digest(leaf.get_data_info(int(row))) for row in chunk]

    chunks = np.split(rows, range(_CHUNK, len(rows), _CHUNK))
    with ThreadPoolExecutor(_THREADS) as threads:
        done = progress(threads.map(read, chunks), 'Reading the images', len(chunks))
        return np.array([value for chunk in done for value in chunk], np.int64)


def digests_of(dataset: Any, part: slice = slice(None)) -> np.ndarray:
    """One digest for each index of a data set, or of a part of it, through any wrappers."""
    leaves, rows = locate(dataset)
    distinct, positions = np.unique(rows[part], return_inverse=True)
    starts = np.cumsum([0, *map(len, leaves)])
    found = [
        _leaf_digests(leaf, distinct[(start <= distinct) & (distinct < end)] - start)
        for leaf, start, end in zip(leaves, starts, starts[1:])
    ]
    return np.concatenate(found)[positions]
