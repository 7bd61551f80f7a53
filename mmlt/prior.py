"""Class counts and all that follows from them. Imports no host code."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .errors import UsageError

MANY_SHOT_ABOVE = 100
FEW_SHOT_BELOW = 20
#: Added to the logit of a class that must never be predicted.
RULED_OUT = -1e4

Counts = Sequence[int] | np.ndarray


@dataclass(frozen=True, eq=False)
class Prior:
    """What training looks like now.

    Attributes:
        counts: distinct training images of each class.
        sampled: each class's share of the batches, which re-sampling moves away from ``counts``.
        progress: the fraction of the schedule that is done.
    """

    counts: np.ndarray
    sampled: np.ndarray
    progress: float = 0.0

    @classmethod
    def from_counts(cls, class_counts: Counts, progress: float = 0.0) -> 'Prior':
        counts = np.asarray(class_counts)
        if (
            counts.ndim != 1
            or counts.dtype.kind not in 'iuf'
            or not (np.isfinite(counts).all() and (counts >= 0).all() and counts.any())
        ):
            raise UsageError(f'class_counts must list the training images of each class, not {class_counts}')
        return cls(counts, shares(counts), progress)

    def with_counts(self, counts: np.ndarray | None) -> 'Prior':
        """Take the user's counts for the data's. What a sampler or a wrapper has made of the shares still stands."""
        if counts is None:
            return self
        resampled = len(counts) == len(self.counts) and not np.allclose(self.sampled, shares(self.counts))
        return Prior(counts, self.sampled if resampled else shares(counts), self.progress)


def shares(amounts: np.ndarray) -> np.ndarray:
    return amounts / amounts.sum()


def power_shares(amounts: np.ndarray, power: float) -> np.ndarray:
    """Shares in proportion to ``amounts ** power``. An empty class gets none, at any power."""
    present = amounts > 0
    return shares(np.where(present, amounts, 1.0) ** power * present)


def log_offsets(class_shares: np.ndarray) -> np.ndarray:
    """``log β``. An empty class counts as the largest, so that no correction ever favours it."""
    return np.log(np.where(class_shares > 0, class_shares, class_shares.max()))


def target_offsets(target: np.ndarray) -> np.ndarray:
    """What takes balanced logits to these class shares."""
    relative = np.maximum(target * len(target), 1e-12)
    return np.where(target > 0, np.log(relative), RULED_OUT)


def smoothed_shares(class_shares: np.ndarray, smoothing: np.ndarray | float) -> np.ndarray:
    """Each class's share of the targets, after label smoothing has spread some of them evenly."""
    return class_shares * (1 - smoothing) + (class_shares * smoothing).sum() / len(class_shares)


def class_balanced_weights(counts: np.ndarray, beta: float = 0.9999) -> np.ndarray:
    """``(1 − b) / (1 − b^n)``, scaled to sum to C. An empty class gets 0."""
    present = counts > 0
    return len(counts) * shares(present * (1 - beta) / (1 - beta ** np.where(present, counts, 1)))


def shot_groups(counts: np.ndarray) -> dict[str, np.ndarray]:
    """A mask over the classes for each of many-, medium- and few-shot."""
    many, few = counts > MANY_SHOT_ABOVE, counts < FEW_SHOT_BELOW
    return {'many': many, 'medium': ~many & ~few, 'few': few}


def describe_groups(counts: np.ndarray) -> str:
    return ', '.join(f'{mask.sum()} {name}-shot' for name, mask in shot_groups(counts).items())


def long_tail_counts(largest: int, num_classes: int, ratio: float, profile: str = 'exp') -> list[int]:
    """The class sizes of the field's long-tailed splits."""
    if not ratio >= 1:
        raise UsageError(f'imbalance_ratio is largest class / smallest class, so at least 1, not {ratio}')
    if profile == 'exp':
        factors = [ratio ** (-j / max(num_classes - 1, 1)) for j in range(num_classes)]
    elif profile == 'step':
        factors = [1 if j < num_classes // 2 else 1 / ratio for j in range(num_classes)]
    else:
        raise UsageError(f"profile must be 'exp' or 'step', not {profile!r}")
    return [math.floor(largest * factor + 1e-9) for factor in factors]
