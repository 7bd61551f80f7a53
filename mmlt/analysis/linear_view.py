"""Every supported head is linear in its features, or in their unit-length slices."""

import copy
from typing import Any, NamedTuple

import torch
from mmpretrain.models.heads import LinearClsHead, VisionTransformerClsHead
from torch import Tensor

from ..errors import UsageError
from ..models import LWSHead, TDEHead
from ..models.heads.normalised import NormalisedHead, normalise

_ROWS_AT_ONCE = 2048


class Linear(NamedTuple):
    weight: Tensor
    bias: Tensor

    def shifted(self, offsets: Any) -> 'Linear':
        return Linear(self.weight, self.bias + torch.as_tensor(offsets, dtype=torch.float32))

    def predict(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The confidence and the class of each row."""
        parts = [
            torch.addmm(self.bias, rows, self.weight.T).softmax(1).max(1) for rows in features.split(_ROWS_AT_ONCE)
        ]
        return torch.cat([part.values for part in parts]), torch.cat([part.indices for part in parts])


class LinearView:
    """A head as a weight matrix and a bias.

    Attributes:
        plain: its training logits.
        trained: its test logits, which for TDE have the head's own α.
        slices: how many slices it normalises, or 0.
        layer: the name of its last ``nn.Linear``, where it has one.
    """

    def __init__(self, head: Any) -> None:
        self.slices, self.layer = 0, ''
        self._pull: Tensor | None = None
        if isinstance(head, NormalisedHead):
            head = copy.deepcopy(head).cpu()
            self.slices = getattr(head, 'num_heads', 1)
            self.plain = Linear(head.effective_weight(), torch.zeros(head.num_classes))
        elif isinstance(head, LinearClsHead) or type(head) is VisionTransformerClsHead:  # DeiT's subclass has two
            self.layer = 'fc' if isinstance(head, LinearClsHead) else 'layers.head'
            layer = head.get_submodule(self.layer)
            scales = head.scales.cpu() if isinstance(head, LWSHead) else torch.ones(len(layer.weight))
            self.plain = Linear(layer.weight.cpu() * scales[:, None], layer.bias.cpu() * scales)
        else:
            raise UsageError(f'{type(head).__name__} is not a linear, cosine or TDE head, which this command needs')
        self.trained = self.plain
        if isinstance(head, TDEHead):
            self._pull = head.along_mean(self.plain.weight)
            self.alpha = float(head.current_alpha())
            self.trained = self.tde(self.alpha)

    @property
    def is_tde(self) -> bool:
        return self._pull is not None

    def tde(self, alpha: float) -> Linear:
        assert self._pull is not None
        return Linear(self.plain.weight - alpha * self._pull, self.plain.bias)

    def inputs(self, pre_logits: Tensor) -> Tensor:
        return normalise(pre_logits, self.slices) if self.slices else pre_logits
