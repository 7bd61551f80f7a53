"""What the long-tail losses share: soft targets, class weights, deferral and the global batch."""

import numpy as np
import torch
from torch import Tensor, nn

from ...errors import UsageError
from ...prior import Prior, class_balanced_weights, shares
from ...protocols import PriorUser
from ..ranks import mean_over_ranks


def takes_cosines(loss: nn.Module) -> bool:
    return getattr(loss, 'takes_cosines', False)


class PerClass:
    """One number a class, moved to the logits' device once. It follows the prior, so it is never saved."""

    def __init__(self, values: np.ndarray) -> None:
        self._values = torch.tensor(values, dtype=torch.float32)

    def like(self, logits: Tensor) -> Tensor:
        self._values = self._values.to(logits.device)
        return self._values


class LongTailLoss(PriorUser, nn.Module):
    """``Σ_rows Σ_j t_j w_j ℓ(z, j) / Σ_rows Σ_j t_j w_j``, for targets ``t`` and class weights ``w``.

    A subclass gives ``ℓ``, and ``prior_left`` where that is known, and ends its ``__init__`` with ``use_own_counts``.

    Args:
        reweight_after: the fraction of the schedule from which ``w`` is class-balanced. Before it, or with
            ``None``, ``w = 1``.
        beta: ``b`` of the class-balanced weights.
    """

    def __init__(self, reweight_after: float | None, beta: float, loss_weight: float) -> None:
        super().__init__()
        if reweight_after is not None and not 0 <= reweight_after <= 1:
            raise UsageError(f'reweight_after is a fraction of the schedule, such as 0.8, not {reweight_after}')
        if not 0 <= beta < 1:
            raise UsageError(f'beta must be at least 0 and below 1, such as 0.9999, not {beta}')
        self.reweight_after, self.beta, self.loss_weight = reweight_after, beta, loss_weight
        self._class_weights: PerClass | None = None

    def loss_by_label(self, logits: Tensor) -> Tensor:
        """``ℓ(z, j)`` for every row and every label ``j`` that it could have."""
        raise NotImplementedError

    def class_weights(self, prior: Prior) -> np.ndarray | None:
        if self.reweight_after is None or prior.progress < self.reweight_after:
            return None
        return class_balanced_weights(prior.sampled * prior.counts.sum(), self.beta)

    def weighted_shares(self, prior: Prior) -> np.ndarray:
        """Each class's share of the loss: as sampled, times its weight."""
        weights = self.class_weights(self.prior or prior)
        return prior.sampled if weights is None else shares(prior.sampled * weights)

    def prior_changed(self, prior: Prior) -> None:
        weights = self.class_weights(prior)
        self._class_weights = None if weights is None else PerClass(weights)

    def forward(
        self,
        cls_score: Tensor,
        label: Tensor,
        weight: Tensor | None = None,
        avg_factor: Tensor | float | None = None,
    ) -> Tensor:
        """``label`` holds class indices or soft targets, and ``weight`` one weight a row."""
        self.require_prior(cls_score.shape[1])
        logits = cls_score.float()
        mass = torch.zeros_like(logits).scatter_(1, label[:, None], 1.0) if label.ndim == 1 else label.float()
        if weight is not None:
            mass = mass * weight[:, None]
        if self._class_weights is not None:
            mass = mass * self._class_weights.like(logits)
        if self._class_weights is not None or avg_factor is None:
            avg_factor = mean_over_ranks(mass.sum()).clamp_min(1e-12)
        return self.loss_weight * (mass * self.loss_by_label(logits)).sum() / avg_factor
