"""How much of the class prior a loss leaves in the model, so that nothing corrects for it twice."""

import numpy as np
from mmpretrain.models.losses import CrossEntropyLoss, FocalLoss, LabelSmoothLoss
from torch import nn

from ...prior import Prior, shares, smoothed_shares
from .base import LongTailLoss


def prior_left(loss: nn.Module, prior: Prior) -> np.ndarray | None:
    """Class shares, or None for a loss where no formula is known."""
    if isinstance(loss, LongTailLoss):
        return loss.prior_left(prior)
    left = prior.sampled
    if isinstance(loss, LabelSmoothLoss):
        left, loss = smoothed_shares(left, loss.label_smooth_val), loss.ce
    if isinstance(loss, CrossEntropyLoss | FocalLoss) and getattr(loss, 'pos_weight', None) is None:
        weights = getattr(loss, 'class_weight', None)
        return left if weights is None else shares(left * np.asarray(weights))
    return None
