"""Logit adjustment (Menon et al., ICLR 2021, arXiv:2007.07314)."""

import numpy as np
from mmpretrain.registry import MODELS
from torch import Tensor

from ...prior import Counts, Prior, log_offsets, shares
from .base import LongTailLoss, PerClass


@MODELS.register_module()
class LogitAdjustedLoss(LongTailLoss):
    """``CE(z + t log β, y)``. At ``tau`` (t) = 1 this is Balanced Softmax.

    β is the prior that the model really sees, after any re-sampling and re-weighting.
    """

    def __init__(
        self,
        tau: float = 1.0,
        class_counts: Counts | None = None,
        reweight_after: float | None = None,
        beta: float = 0.9999,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(reweight_after, beta, loss_weight)
        self.tau = tau
        self.use_own_counts(class_counts)

    def _log_offsets(self, prior: Prior) -> np.ndarray:
        return self.tau * log_offsets(self.weighted_shares(prior))

    def prior_changed(self, prior: Prior) -> None:
        super().prior_changed(prior)
        self._offsets = PerClass(self._log_offsets(prior))

    def prior_left(self, prior: Prior) -> np.ndarray:
        return shares(self.weighted_shares(prior) * np.exp(-self._log_offsets(self.prior or prior)))

    def adjusted(self, logits: Tensor) -> Tensor:
        return logits + self._offsets.like(logits)

    def loss_by_label(self, logits: Tensor) -> Tensor:
        return -self.adjusted(logits).log_softmax(dim=1)
