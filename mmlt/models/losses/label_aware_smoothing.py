"""MiSLAS's label-aware smoothing (Zhong et al., CVPR 2021, arXiv:2104.00466)."""

import numpy as np
from mmpretrain.registry import MODELS
from torch import Tensor

from ...errors import UsageError
from ...prior import Counts, Prior, smoothed_shares
from .base import LongTailLoss, PerClass


@MODELS.register_module()
class LabelAwareSmoothingLoss(LongTailLoss):
    """Label smoothing of ``e_tail + (e_head − e_tail) sin(π/2 · (n_j − n_min) / (n_max − n_min))``.

    On balanced data every class is a head class.
    """

    def __init__(
        self,
        smooth_head: float = 0.3,
        smooth_tail: float = 0.0,
        class_counts: Counts | None = None,
        reweight_after: float | None = None,
        beta: float = 0.9999,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(reweight_after, beta, loss_weight)
        if not (0 <= smooth_head < 1 and 0 <= smooth_tail < 1):
            raise UsageError('smooth_head and smooth_tail must be at least 0 and below 1')
        self.smooth_head, self.smooth_tail = smooth_head, smooth_tail
        self.use_own_counts(class_counts)

    def _smoothing_for(self, counts: np.ndarray) -> np.ndarray:
        smallest = counts[counts > 0].min()
        spread = counts.max() - smallest
        rank = np.maximum(counts - smallest, 0) / spread if spread else np.ones(len(counts))
        return self.smooth_tail + (self.smooth_head - self.smooth_tail) * np.sin(np.pi / 2 * rank)

    def prior_changed(self, prior: Prior) -> None:
        super().prior_changed(prior)
        self._smoothing = PerClass(self._smoothing_for(prior.counts))

    def prior_left(self, prior: Prior) -> np.ndarray:
        return smoothed_shares(self.weighted_shares(prior), self._smoothing_for((self.prior or prior).counts))

    def loss_by_label(self, logits: Tensor) -> Tensor:
        log_p, smoothing = logits.log_softmax(dim=1), self._smoothing.like(logits)
        return -(1 - smoothing) * log_p - smoothing * log_p.mean(dim=1, keepdim=True)
