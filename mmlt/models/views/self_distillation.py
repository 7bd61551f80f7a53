"""Weak-to-strong self-distillation, from MDCS (Zhao et al., ICCV 2023, arXiv:2308.09922)."""

from typing import Any

import torch.nn.functional as F
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...errors import UsageError
from ...protocols import PriorUser
from ..heads.rebalanced import predicts_from_forward
from ..losses.logit_adjusted import LogitAdjustedLoss
from ..ranks import mean_over_ranks
from ..targets import closed_shares


@MODELS.register_module()
class SelfDistillationLoss(PriorUser, nn.Module):
    """``KL(softmax a_weak, detached ‖ softmax a_strong)``, over the images that the weak view gets right.

    ``a`` is the logits after any logit adjustment. It is summed over a head's experts. A term of
    ``MultiViewClassifier``.

    Args:
        weak, strong: the two views.
        ramp: the fraction of the schedule over which the weight rises to ``loss_weight``.
    """

    def __init__(self, head: Any, weak: int = 0, strong: int = 1, loss_weight: float = 0.6, ramp: float = 0.05) -> None:
        super().__init__()
        if not predicts_from_forward(head):
            raise UsageError(f'SelfDistillationLoss needs a head with one set of logits, unlike {type(head).__name__}')
        if weak == strong or not 0 <= ramp <= 1:
            raise UsageError('SelfDistillationLoss needs two different views, and a ramp from 0 to 1')
        self.views, self.loss_weight, self.ramp = (weak, strong), loss_weight, ramp

    def forward(self, head: Any, feats: tuple, target: Tensor) -> Tensor:
        logits = (head.expert_logits(feats) if hasattr(head, 'expert_logits') else head(feats)[None]).float()
        for loss in head.loss_module.modules():
            logits = loss.adjusted(logits) if isinstance(loss, LogitAdjustedLoss) else logits
        weak, strong = logits.log_softmax(dim=2).chunk(2, dim=1)
        progress = self.require_prior(weak.shape[2]).progress
        # A mixed image counts by the share of the class that was guessed, and an outside image not at all.
        shares = closed_shares(target, weak.shape[2]).expand_as(weak)
        right = shares.gather(2, weak.argmax(dim=2, keepdim=True)).squeeze(2)
        divergence = F.kl_div(strong, weak.detach(), reduction='none', log_target=True).sum(dim=2)
        means = (right * divergence).sum(dim=1) / mean_over_ranks(right.sum(dim=1)).clamp_min(1e-12)
        return self.loss_weight * (min(1, progress / self.ramp) if self.ramp else 1) * means.sum()
