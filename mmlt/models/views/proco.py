"""ProCo, probabilistic contrastive learning (Du et al., TPAMI 2024, arXiv:2403.06726)."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.dist import get_world_size
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...errors import UsageError
from ..heads.normalised import normalise, pooled
from ..losses.logit_adjusted import LogitAdjustedLoss
from ..ranks import mean_over_ranks
from ..targets import closed_shares

_MOST_KAPPA = 1e5


def contrast_logits(units: Tensor, means: Tensor, temperature: float) -> Tensor:
    """``log E exp(z · z' / t)`` for each row ``z``, over the von Mises-Fisher distribution with each class's mean.

    That is ``g(‖κ μ + z / t‖) − g(κ)``, where ``g(x) = log I_ν(x) − ν log x ≈ s − ν log(ν + s) − ½ log s`` up to a
    constant, and ``s = √(ν² + x²)``.
    """
    width, lengths = means.shape[1], torch.linalg.vector_norm(means, dim=1)
    order = width / 2 - 1
    kappa = (width * lengths / (1 - lengths.square()).clamp_min(1e-9)).clamp_max(_MOST_KAPPA)
    gap = 2 * kappa * (units @ normalise(means).T) / temperature + temperature**-2
    s = (order**2 + kappa.square()).sqrt()
    rise = gap / ((s.square() + gap).sqrt() + s)  # the difference of the two s, which would cancel in fp32
    return rise - order * (rise / (order + s)).log1p() - (rise / s).log1p() / 2


@MODELS.register_module()
class ProCoLoss(nn.Module):
    """Balanced Softmax on ``contrast_logits`` of projected features. A term of ``MultiViewClassifier``.

    A class's mean is over the last epoch and this one so far, on all ranks. Outside images take no part.

    Args:
        views: those that feed the projector.
        hidden, width: of the projector's two layers.
    """

    #: For the last epoch and this one: each class's summed features, and then their number.
    sums: Tensor

    def __init__(
        self,
        head: Any,
        views: Sequence[int] = (1, 2),
        hidden: int = 512,
        width: int = 128,
        temperature: float = 0.1,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__()
        if not (hasattr(head, 'in_channels') and hasattr(head, 'num_classes')):
            raise UsageError(f'ProCoLoss needs a head with in_channels and num_classes, unlike {type(head).__name__}')
        if not (width >= 16 and temperature > 0):
            raise UsageError('ProCoLoss needs a width of 16 or more, and a temperature above 0')
        self.views, self.temperature = tuple(views), temperature
        self.projector = nn.Sequential(
            nn.Linear(head.in_channels, hidden), nn.BatchNorm1d(hidden), nn.ReLU(), nn.Linear(hidden, width)
        )
        self.balanced_softmax = LogitAdjustedLoss(loss_weight=loss_weight)
        self.register_buffer('sums', torch.zeros(2, head.num_classes, width + 1))

    def forward(self, head: Any, feats: tuple, target: Tensor) -> Tensor:
        shares = closed_shares(target, head.num_classes).repeat(len(self.views), 1)
        units = normalise(self.projector(pooled(feats)))
        with torch.autocast(units.device.type, enabled=False):
            logits = contrast_logits(units, self._means_with(units.detach(), shares), self.temperature)
        return self.balanced_softmax(logits, shares)

    def _means_with(self, units: Tensor, shares: Tensor) -> Tensor:
        rows = torch.cat([units.nan_to_num(), torch.ones_like(units[:, :1])], dim=1)
        self.sums[1] += get_world_size() * mean_over_ranks(shares.T @ rows)
        both = self.sums.sum(dim=0)
        # Counting images ends an epoch alike in both of the host's loops, and after a resume.
        epoch = len(self.views) * float(self.balanced_softmax.require_prior(shares.shape[1]).counts.sum())
        moved_on = torch.stack([self.sums[1], torch.zeros_like(both)])
        self.sums.copy_(torch.where(self.sums[1, :, -1].sum() > epoch - 0.5, moved_on, self.sums))
        return both[:, :-1] / both[:, -1:].clamp_min(1e-12)
