"""Learnable weight scaling (Kang et al., ICLR 2020, arXiv:1910.09217)."""

from typing import Any

import torch
from mmpretrain.models.heads import LinearClsHead
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...protocols import LinearMap


@MODELS.register_module()
class LWSHead(LinearClsHead):
    """``z_i = s_i (w_i · x + b_i)``, over the weights of a first-stage ``LinearClsHead``.

    Args:
        train_weights: learn ``w`` and ``b`` too, as MiSLAS does, and not only the scales ``s``.
        **linear_head: the arguments of ``LinearClsHead``.
    """

    def __init__(self, train_weights: bool = False, **linear_head: Any) -> None:
        super().__init__(**linear_head)
        self.fc.requires_grad_(train_weights)
        self.scales = nn.Parameter(torch.ones(self.num_classes))

    def forward(self, feats: tuple) -> Tensor:
        return super().forward(feats) * self.scales

    def as_linear(self, training: bool = False) -> LinearMap:
        return LinearMap(self.fc.weight * self.scales[:, None], self.fc.bias * self.scales)

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        state_dict.setdefault(f'{prefix}scales', torch.ones_like(self.scales))
        super()._load_from_state_dict(state_dict, prefix, *args)
