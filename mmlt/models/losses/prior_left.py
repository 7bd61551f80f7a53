"""How much of the class prior a loss leaves in the model, so that nothing corrects for it twice."""

from typing import Any

import numpy as np
from mmpretrain.models.losses import CrossEntropyLoss, FocalLoss, LabelSmoothLoss

from ...prior import Prior, shares, smoothed_shares
from ...protocols import LeavesPrior, still_holds


def prior_left(loss: Any, prior: Prior) -> np.ndarray | None:
    """Class shares, or None for a loss where no formula is known. A subclass with other maths is such a loss."""
    if isinstance(loss, LeavesPrior):
        left = loss.prior_left(prior) if still_holds(loss, 'prior_left', 'forward', 'loss_by_label') else None
        return None if left is None else shares(np.asarray(left, dtype=float))
    left = prior.sampled
    if _is_the_hosts(loss, LabelSmoothLoss):
        left, loss = smoothed_shares(left, loss.label_smooth_val), loss.ce
    if _is_the_hosts(loss, CrossEntropyLoss, FocalLoss) and getattr(loss, 'pos_weight', None) is None:
        weights = getattr(loss, 'class_weight', None)
        return left if weights is None else shares(left * np.asarray(weights))
    return None


def _is_the_hosts(loss: Any, *kinds: Any) -> bool:
    return any(isinstance(loss, kind) and type(loss).forward is kind.forward for kind in kinds)
