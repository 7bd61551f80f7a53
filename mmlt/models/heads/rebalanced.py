"""The head that ``mmlt rebalance`` puts around a head that is not a plain linear layer."""

from collections.abc import Sequence
from typing import Any

import torch
from mmpretrain.models.heads import ClsHead
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from .normalised import normalise


def predicts_from_forward(head: Any) -> bool:
    return all(getattr(type(head), name, None) is getattr(ClsHead, name) for name in ('predict', '_get_predictions'))


def logits_of(head: Any, feats: tuple) -> Tensor:
    """The logits behind any head's predictions, also where it merges several outputs as it predicts."""
    if predicts_from_forward(head):
        return head(feats)
    return torch.stack([sample.pred_score for sample in head.predict(feats)]).clamp_min(1e-30).log()


def correctable(head: Any, feats: tuple, slices: int | None) -> Tensor:
    """What a correction works on: the features of a ``LinearMap`` with these slices, or with None the logits."""
    if slices is None:
        return logits_of(head, feats).float()
    features = head.pre_logits(feats).float()
    return normalise(features, slices) if slices else features


def apply_weights(rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """``weight`` is a matrix for features, or one scale a class for logits."""
    return torch.addmm(bias, rows, weight.T) if weight.ndim == 2 else rows * weight + bias


@MODELS.register_module()
class RebalancedHead(ClsHead):
    """New weights and biases on another head's features, or a scale and an offset for each of its logits.

    Args:
        shape: of the weight: classes and features, or classes alone.
        slices: as in ``LinearMap``, or None to work on the logits.
        **inner: more arguments for ``head``.
    """

    def __init__(self, head: dict, shape: Sequence[int], slices: int | None, **inner: Any) -> None:
        super().__init__()
        self.head = MODELS.build({**head, **inner})
        self.num_classes, self.slices = shape[0], slices
        self.weight, self.bias = nn.Parameter(torch.ones(*shape)), nn.Parameter(torch.zeros(shape[0]))

    def pre_logits(self, feats: tuple) -> Tensor:
        return correctable(self.head, feats, self.slices)

    def forward(self, feats: tuple) -> Tensor:
        return apply_weights(self.pre_logits(feats), self.weight, self.bias)
