"""Whether validation images really show that one head is better than another."""

import numpy as np

# About one in a hundred for one comparison. The settings that are searched move together.
_STANDARD_ERRORS = 2.3


def assured_gain(labels: np.ndarray, new: np.ndarray, old: np.ndarray, target: np.ndarray) -> float:
    """The least gain in accuracy at the ``target`` shares, in points, that these predictions leave likely.

    A class with no image counts as lost outright. Each other class counts one disagreement more than was seen,
    so that a class with one image is never taken as certain.
    """
    change = (new == labels).astype(float) - (old == labels)
    size = np.bincount(labels, minlength=len(target))
    total, disagreements = (np.bincount(labels, values, len(target)) for values in (change, np.abs(change)))
    divisor = np.maximum(size, 1)
    mean = np.where(size > 0, total / divisor, -1)
    variance = (size > 0) * (disagreements + 1) / (size + 1) / divisor
    return float(100 * (target @ mean - _STANDARD_ERRORS * np.sqrt(target**2 @ variance)))
