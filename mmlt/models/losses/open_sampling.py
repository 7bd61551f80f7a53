"""Open-Sampling's loss (Wei et al., ICML 2022, arXiv:2206.08802)."""

from collections.abc import Callable

import numpy as np
import torch
from mmpretrain.models.losses import CrossEntropyLoss, LabelSmoothLoss
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...complementary import ComplementaryLabels
from ...errors import UsageError, missing_hook
from ...host.loops import is_training
from ...prior import Counts, Prior
from ...protocols import PriorUser
from ..ranks import mean_over_ranks, start_mean_over_ranks
from ..targets import closed_mass, split_target
from .base import LongTailLoss, PerClass, takes_cosines
from .prior_left import prior_left

# A network that is pushed to be unsure before it has learnt its classes can stay at chance.
_DEFAULT_ETA, _RISING_STEPS = 0.2, 1500


@MODELS.register_module()
class OpenSamplingLoss(PriorUser, nn.Module):
    """``mean_closed loss(z, y) + η · mean_open ω_ỹ CE(z, ỹ)``, with ``ω = C Γ``.

    An open-set image has the label ``C + ỹ``, or its mass in the second half of a soft target ``2C`` wide.
    Both means are over the batch of all ranks.

    Args:
        eta: η, the open term's weight. By default it rises from 0, as the square of the step, to 0.2 at step 1,500.
        loss: the closed-set loss; cross-entropy where ``None``.
        expected: take the open term's mean over ỹ in place of the label that was drawn, which removes the draw's noise.

    Example:
        ``_base_.model.head.loss = dict(type='OpenSamplingLoss', loss=_base_.model.head.get('loss'))``
    """

    def __init__(
        self,
        eta: float | None = None,
        class_counts: Counts | None = None,
        loss: dict | nn.Module | None = None,
        expected: bool = False,
    ) -> None:
        super().__init__()
        if eta is not None and not eta >= 0:
            raise UsageError(f"OpenSamplingLoss's eta must be 0 or more, not {eta}")
        self._eta, self.expected = eta, expected
        #: The optimizer's steps so far, which ``ComplementaryLabelHook`` counts. Without it, η is at its full value.
        self.steps: float = _RISING_STEPS
        self.loss = MODELS.build(loss) if isinstance(loss, dict) else loss or CrossEntropyLoss()
        self.takes_cosines = takes_cosines(self.loss)
        #: ``ComplementaryLabelHook`` puts the data set's here.
        self.labels = ComplementaryLabels()
        self._early_totals: Callable[[], Tensor] | None = None
        #: The last batch's two terms, for the log.
        self.terms: dict[str, Tensor] = {}
        self.use_own_counts(class_counts)
        if self.prior is not None and isinstance(self.loss, PriorUser) and self.loss.prior is None:
            self.loss.use_own_counts(class_counts)

    @property
    def eta(self) -> float:
        return _DEFAULT_ETA * min(1, self.steps / _RISING_STEPS) ** 2 if self._eta is None else self._eta

    def prior_changed(self, prior: Prior) -> None:
        self.labels.follow(prior.sampled, self.prior_left(prior))
        self._omega = PerClass(self.labels.mean_target if self.expected else self.labels.weights)

    def prior_left(self, prior: Prior) -> np.ndarray | None:
        """No formula is known for what Γ leaves."""
        return prior_left(self.loss, prior) if self.labels.follow_the_prior else None

    def expect(self, labels: Tensor) -> None:
        """Count the next batch across ranks during its forward pass, so that no rank stops to wait for another."""
        closed = closed_mass(labels, len(self.labels.distribution))
        self._expected_images = len(labels)
        self._early_totals = start_mean_over_ranks(torch.stack([closed.sum(), (1 - closed).sum()]))

    def forward(
        self, cls_score: Tensor, label: Tensor, weight: Tensor | None = None, avg_factor: float | None = None
    ) -> Tensor:
        """``avg_factor``, the head's batch size, is not used: each term has its own denominator."""
        if not self.labels.is_shared and (self.prior is None or is_training()):
            raise missing_hook('OpenSamplingLoss', 'ComplementaryLabelHook')
        num_classes = cls_score.shape[1]
        self.require_prior(num_classes)
        logits = cls_score.float()
        mass = closed_mass(label, num_classes)
        closed_target, open_target = split_target(label, num_classes)
        early, self._early_totals = self._early_totals, None
        if early is not None and label.ndim == 1:
            totals = early().to(logits.device) * (len(label) / self._expected_images)  # each may have several views
        else:
            totals = mean_over_ranks(torch.stack([mass.sum(), open_target.sum()]))
        closed_total, open_total = totals.clamp_min(1e-12)
        if weight is not None:
            mass, open_target = mass * weight, open_target * weight[:, None]
        if self.expected:
            open_target = open_target.sum(dim=1, keepdim=True)
        closed = self._closed_term(logits, closed_target, mass, closed_total)
        weighted_log_p = self._omega.like(logits) * logits.log_softmax(dim=1)
        outside = -self.eta * (open_target * weighted_log_p).sum() / open_total
        self.terms = {'loss_closed': closed.detach(), 'loss_open': outside.detach()}
        return closed + outside

    def _closed_term(self, logits: Tensor, target: Tensor, mass: Tensor, total: Tensor) -> Tensor:
        # For these a weight of 0 hides a row, with no wait on the device. Others may count rows, as Seesaw does.
        if not isinstance(self.loss, LongTailLoss | CrossEntropyLoss | LabelSmoothLoss):
            rows = mass > 0
            if not rows.any():
                return logits.new_zeros(())
            logits, target, mass = logits[rows], target[rows], mass[rows]
        return self.loss(logits, target, weight=mass, avg_factor=total)
