"""Any head as weights and biases: on its features where it is linear in them, and otherwise on its own logits."""

from typing import Any, NamedTuple

import torch
from mmpretrain.models.heads import LinearClsHead, VisionTransformerClsHead
from torch import Tensor, nn

from ..models.heads.rebalanced import RebalancedHead, apply_weights, correctable, predicts_from_forward
from ..protocols import LinearHead, LinearMap, still_holds

_ROWS_AT_ONCE = 2048
_HOST_LAYERS = {LinearClsHead: 'fc', VisionTransformerClsHead: 'layers.head'}


class Linear(NamedTuple):
    weight: Tensor
    bias: Tensor

    @classmethod
    def of(cls, layer: LinearMap | nn.Module) -> 'Linear':
        return cls(*(getattr(layer, name).detach().float().cpu() for name in cls._fields))

    def shifted(self, offsets: Any) -> 'Linear':
        return Linear(self.weight, self.bias + torch.as_tensor(offsets, dtype=torch.float32))

    def logits(self, features: Tensor) -> Tensor:
        return apply_weights(features, *self)

    def predict(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The confidence and the class of each row."""
        parts = [self.logits(rows).softmax(1).max(1) for rows in features.split(_ROWS_AT_ONCE)]
        return torch.cat([part.values for part in parts]), torch.cat([part.indices for part in parts])


class LinearView:
    """Reads a head, and gives the features that its weights take.

    Attributes:
        plain: its training logits.
        trained: its test logits.
        slices: as in ``LinearMap``, or None where the features are the head's own logits.
        layer: the name in the model of the layer that holds ``plain``, where one does.
    """

    def __init__(self, head: Any, num_classes: int) -> None:
        self._head = head
        self.slices: int | None = 0
        self.layer = _plain_layer(head)
        if self.layer is not None:
            self.plain = self.trained = Linear.of(head.get_submodule(self.layer))
            self.layer = f'head.{self.layer}'.rstrip('.')
        elif isinstance(head, LinearHead) and still_holds(head, 'as_linear', 'forward', 'predict', '_get_predictions'):
            self.plain, self.trained = Linear.of(head.as_linear(training=True)), Linear.of(head.as_linear())
            self.slices = head.as_linear().slices
        else:
            self.plain = self.trained = Linear(torch.ones(num_classes), torch.zeros(num_classes))
            self.slices = None

    @property
    def has_features(self) -> bool:
        return self.plain.weight.ndim == 2

    @property
    def corrects_at_test(self) -> bool:
        return not torch.equal(self.plain.weight, self.trained.weight)

    def features(self, feats: tuple) -> Tensor:
        return correctable(self._head, feats, self.slices).cpu()


def _plain_layer(head: Any) -> str | None:
    if type(head) is RebalancedHead:
        return ''
    for kind, name in _HOST_LAYERS.items():
        if isinstance(head, kind) and type(head).forward is kind.forward and predicts_from_forward(head):
            layer = head.get_submodule(name)
            return name if type(layer) is nn.Linear and layer.bias is not None else None
    return None
