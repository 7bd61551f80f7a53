"""A test split for data that has none."""

import hashlib
import os

import numpy as np

from .listing import Listing

HELD_OUT_SHARE = 0.2


def _lot(path: str) -> int:
    name = os.fsencode(path.replace(os.sep, '/').rpartition('/')[2])
    return int.from_bytes(hashlib.blake2b(name, digest_size=7).digest(), 'big')


def hold_out(listing: Listing) -> np.ndarray:
    """A mask of a fifth of each class, rounded up, that always leaves the class a training image.

    The draw is seeded by each file's name, so it survives a move of the folder or another order of the rows,
    and a new image moves at most one other across.
    """
    labels = listing.labels
    order = np.lexsort((np.array([_lot(listing.path(index)) for index in range(len(labels))]), labels))
    counts = np.bincount(labels)
    rank = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    quota = np.minimum(np.ceil(counts * HELD_OUT_SHARE - 1e-9), counts - 1)
    held = np.zeros(len(labels), bool)
    held[order] = rank < np.repeat(quota, counts)
    return held
