"""The distribution of Open-Sampling's labels (Wei et al., ICML 2022, arXiv:2206.08802)."""

import math

import numpy as np

from .errors import UsageError
from .prior import shares


def complementary(class_shares: np.ndarray, alpha: float | str | None = None) -> np.ndarray:
    """``Γ_j = (α − β_j) / (C α − 1)``, with α = max β + min β by default."""
    largest = class_shares.max()
    if alpha is None:
        alpha = largest + class_shares.min()
    elif alpha == 'mcd':
        alpha = largest
    if isinstance(alpha, str) or not alpha >= largest - 1e-12:
        raise UsageError(
            f"OpenSamplingDataset's alpha must be 'mcd', or a number no less than the largest class's "
            f'share ({largest:.6f}), not {alpha!r}'
        )
    room = np.maximum(alpha - class_shares, 0)
    if math.isinf(alpha) or room.sum() < 1e-9:  # MCD on balanced data is 0/0
        return shares(np.ones_like(class_shares))
    return shares(room)


class ComplementaryLabels:
    """The one label distribution of a run. The data set draws from it, and the loss weights by it.

    Under a head that takes the prior out at test time, Γ would correct twice. There the labels follow that prior, and
    so are uniform once it is out, which leaves the best classifier as it is.
    """

    distribution: np.ndarray
    #: ω, the weight of each label in the open term.
    weights: np.ndarray

    def __init__(self, alpha: float | str | None = None) -> None:
        self._alpha = alpha
        #: Whether ``ComplementaryLabelHook`` has given this to both the data set and the loss.
        self.is_shared = False
        self.is_corrected_later = False

    @property
    def follow_the_prior(self) -> bool:
        return self.is_corrected_later and self._alpha is None

    @property
    def mean_target(self) -> np.ndarray:
        """The weighted one-hot label, averaged over the draw."""
        return self.weights * self.distribution

    def follow(self, class_shares: np.ndarray, prior_left: np.ndarray | None = None) -> None:
        if self.follow_the_prior and prior_left is not None:
            self.distribution, self.weights = prior_left, np.ones(len(prior_left))
        else:
            self.distribution = complementary(class_shares, self._alpha)
            self.weights = len(class_shares) * self.distribution
