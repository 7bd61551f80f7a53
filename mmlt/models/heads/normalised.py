"""What the heads that score by a cosine share."""

from typing import Any

import torch
from mmpretrain.models.heads import ClsHead
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from ...errors import UsageError
from ..losses.base import takes_cosines

_EPS = 1e-6


def pooled(feats: tuple) -> Tensor:
    """One vector an image, from a backbone that gives vectors, maps, tokens or ``[patches, class token]``."""
    features = feats[-1][-1] if isinstance(feats[-1], (list, tuple)) else feats[-1]
    if features.ndim == 4:
        return features.mean(dim=(2, 3))
    return features.mean(dim=1) if features.ndim == 3 else features


def normalise(vectors: Tensor, slices: int = 1, gamma: float = 0.0) -> Tensor:
    """Divide each slice of the last dimension by its norm plus γ. A zero slice stays zero, with no gradient."""
    sliced = vectors.float().unflatten(-1, (slices, -1))
    norm = torch.linalg.vector_norm(sliced, dim=-1, keepdim=True) + gamma
    return (sliced * ((norm > _EPS) / norm.clamp_min(_EPS))).flatten(-2)


def check_scale(head: Any) -> None:
    """Refuse a loss that takes cosines under a head that gives none."""
    if takes_cosines(head.loss_module) and not isinstance(head, NormalisedHead):
        raise UsageError(f"The loss takes cosines, which {type(head).__name__} does not give. Use type='CosineHead'.")


class NormalisedHead(ClsHead):
    """A head without bias whose logits are ``scale`` times a cosine, computed in fp32."""

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        scale: float,
        loss: dict | nn.Module | None,
        topk: int | tuple[int, ...],
        cal_acc: bool,
        init_cfg: dict | None,
    ) -> None:
        super().__init__(loss or dict(type='mmpretrain.CrossEntropyLoss'), topk, cal_acc, init_cfg)
        self.num_classes, self.in_channels, self.scale = num_classes, in_channels, scale
        bound = in_channels**-0.5
        self.weight = nn.Parameter(torch.empty(num_classes, in_channels).uniform_(-bound, bound))

    def pre_logits(self, feats: tuple) -> Tensor:
        features = pooled(feats)
        if features.shape[1] != self.in_channels:
            raise UsageError(
                f'{type(self).__name__} has in_channels={self.in_channels}, but the backbone gives '
                f'{features.shape[1]}. Set in_channels={features.shape[1]}.'
            )
        return features

    def _get_loss(self, cls_score: Tensor, data_samples: list[DataSample], **kwargs: object) -> dict:
        if takes_cosines(self.loss_module):
            cls_score = cls_score / self.scale
        return super()._get_loss(cls_score, data_samples, **kwargs)
