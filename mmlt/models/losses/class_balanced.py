"""The class-balanced loss (Cui et al., CVPR 2019, arXiv:1901.05555)."""

import numpy as np
from mmpretrain.registry import MODELS
from torch import Tensor

from ...prior import Counts, Prior
from .base import LongTailLoss


@MODELS.register_module()
class ClassBalancedLoss(LongTailLoss):
    """``−(1 − p_y)^γ log p_y``, weighted by ``(1 − b) / (1 − b^n_y)``.

    ``gamma=0`` is cross-entropy and more is focal. ``reweight_after=0.8`` is deferred re-weighting (DRW).
    """

    def __init__(
        self,
        beta: float = 0.9999,
        gamma: float = 0.0,
        class_counts: Counts | None = None,
        reweight_after: float | None = 0.0,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(reweight_after, beta, loss_weight)
        self.gamma = gamma
        self.use_own_counts(class_counts)

    def prior_left(self, prior: Prior) -> np.ndarray:
        return self.weighted_shares(prior)

    def loss_by_label(self, logits: Tensor) -> Tensor:
        log_p = logits.log_softmax(dim=1)
        if not self.gamma:
            return -log_p
        # For γ < 1 the slope is infinite at p = 1.
        return -((-log_p.expm1()).clamp_min(1e-12) ** self.gamma) * log_p
