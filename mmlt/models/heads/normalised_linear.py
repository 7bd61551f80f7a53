"""The head that rebalanced models of format 1 name in their configs."""

from typing import Any

from mmpretrain.models.heads import LinearClsHead
from mmpretrain.registry import MODELS
from torch import Tensor

from .normalised import normalise, pooled


@MODELS.register_module()
class NormalisedLinearHead(LinearClsHead):
    """A linear head on features whose ``slices`` each have unit length.

    Args:
        **linear_head: the arguments of ``LinearClsHead``.
    """

    def __init__(self, slices: int = 1, **linear_head: Any) -> None:
        super().__init__(**linear_head)
        self.slices = slices

    def pre_logits(self, feats: tuple) -> Tensor:
        return normalise(pooled(feats), self.slices)
