"""The cosine classifier."""

import torch
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...protocols import LinearMap
from .normalised import NormalisedHead, normalise


@MODELS.register_module()
class CosineHead(NormalisedHead):
    """``z_i = scale · cos(x, w_i)``. ``LDAMLoss`` is handed the cosines, as it scales them itself.

    Example:
        ``model = dict(head=dict(type='CosineHead', loss=dict(_delete_=True, type='LDAMLoss')))``
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        scale: float = 30.0,
        loss: dict | nn.Module | None = None,
        topk: int | tuple[int, ...] = (1,),
        cal_acc: bool = False,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(num_classes, in_channels, scale, loss, topk, cal_acc, init_cfg)

    def forward(self, feats: tuple) -> Tensor:
        features = self.pre_logits(feats)
        with torch.autocast(features.device.type, enabled=False):
            return normalise(features) @ self.effective_weight().T

    def effective_weight(self) -> Tensor:
        return self.scale * normalise(self.weight)

    def as_linear(self, training: bool = False) -> LinearMap:
        return LinearMap(self.effective_weight(), self.weight.new_zeros(self.num_classes), slices=1)
