"""The label-distribution-aware margin loss (Cao et al., NeurIPS 2019, arXiv:1906.07413)."""

import torch
import torch.nn.functional as F
from mmpretrain.registry import MODELS
from torch import Tensor

from ...prior import Counts, Prior, power_shares
from .base import LongTailLoss, PerClass


def _logsumexp_of_others(logits: Tensor) -> Tensor:
    """``log Σ_{k≠j} exp z_k`` for every ``j``. The largest is done apart, where 1 − p would round to 0."""
    is_top = torch.zeros_like(logits, dtype=torch.bool).scatter_(1, logits.argmax(dim=1, keepdim=True), True)
    without_top = logits.masked_fill(is_top, -1e9).logsumexp(dim=1, keepdim=True)
    without_j = logits.logsumexp(dim=1, keepdim=True) + (-logits.softmax(dim=1).masked_fill(is_top, 0)).log1p()
    return torch.where(is_top, without_top, without_j)


@MODELS.register_module()
class LDAMLoss(LongTailLoss):
    """``CE(scale · (cos − m_y onehot(y)), y)``, with ``m_j = max_margin · (n_min / n_j)^¼``.

    It takes cosines, so it needs ``CosineHead`` or ``TDEHead``. ``reweight_after=0.8`` gives LDAM-DRW.
    """

    takes_cosines = True

    def __init__(
        self,
        max_margin: float = 0.5,
        scale: float = 30.0,
        class_counts: Counts | None = None,
        reweight_after: float | None = None,
        beta: float = 0.9999,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(reweight_after, beta, loss_weight)
        self.max_margin, self.scale = max_margin, scale
        self.use_own_counts(class_counts)

    def prior_changed(self, prior: Prior) -> None:
        super().prior_changed(prior)
        # Margins answer to how few distinct images a class has, which re-sampling does not change.
        rarity = power_shares(prior.counts, -0.25)
        self._margins = PerClass(self.max_margin * rarity / rarity.max())

    def loss_by_label(self, logits: Tensor) -> Tensor:
        own = self.scale * (logits - self._margins.like(logits))
        return F.softplus(_logsumexp_of_others(self.scale * logits) - own)
