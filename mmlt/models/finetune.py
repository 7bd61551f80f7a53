"""A head over a pretrained backbone."""

from inspect import signature
from typing import Any

import torch
from mmpretrain.models import ImageClassifier
from mmpretrain.models.peft import LoRAModel
from mmpretrain.registry import MODELS
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ..errors import UsageError
from .backbones.timm_features import TimmFeatures

TUNES = ('head', 'adapters', 'all')


@MODELS.register_module()
class FinetuneClassifier(ImageClassifier):
    """An ``ImageClassifier`` whose neck and head take their widths from a ``TimmFeatures`` backbone.

    Args:
        tune: what trains beside the neck and head: nothing (``'head'``), ``'adapters'`` in the backbone's transformer
            blocks, or ``'all'``. The layers that a ``LoRAModel`` adds always train.
        tune_backbone: the same as ``tune='all'``.
        fit_head: ``FinetuneHook`` fits the head, a ``LinearClsHead``, before the first step.
        **classifier: the other arguments of ``ImageClassifier``.
    """

    def __init__(
        self,
        backbone: dict,
        head: dict,
        neck: dict | None = None,
        tune: str = 'head',
        tune_backbone: bool = False,
        fit_head: bool = False,
        **classifier: Any,
    ) -> None:
        tune = 'all' if tune_backbone else tune
        if tune not in TUNES:
            raise UsageError(f"model.tune must be 'head', 'adapters' or 'all', not {tune!r}")
        if 'type' not in head or (fit_head and (tune != 'head' or neck)):
            raise UsageError(
                "Name the config in a run's work folder to use its model, and start from `mmlt train finetune` to "
                'change what is tuned.'
            )
        network = _tunable(MODELS.build(backbone), tune, _num_classes(head))
        width, layers = getattr(network, 'out_channels', None), None
        if neck is not None:
            takes_width = width and 'in_channels' in signature(MODELS.get(neck['type'])).parameters
            layers = MODELS.build({'in_channels': width, **neck} if takes_width else neck).eval()
            width = width and layers((torch.zeros(1, width),))[-1].shape[1]
        super().__init__(network, layers, {**head, 'in_channels': width} if width else head, **classifier)
        self.fit_head = fit_head
        self.train()

    @property
    def has_fixed_features(self) -> bool:
        """Whether the backbone gives an image the same vector every time."""
        return type(self.backbone) is TimmFeatures and not _learns(self.backbone)

    def train(self, mode: bool = True) -> 'FinetuneClassifier':
        super().train(mode)
        for part in self.backbone.modules() if _learns(self.backbone) else [self.backbone]:
            if (part is self.backbone or isinstance(part, _BatchNorm)) and not _learns(part):
                part.eval()
        return self

    def after_backbone(self, features: Tensor) -> tuple:
        return self.neck((features,)) if self.with_neck else (features,)

    def _head_inputs(self, inputs: Tensor, data_samples: list | None) -> tuple:
        if data_samples and 'features' in data_samples[0]:
            return self.after_backbone(torch.stack([sample.pop('features') for sample in data_samples]))
        return self.extract_feat(inputs)

    def loss(self, inputs: Tensor, data_samples: list) -> dict:
        return self.head.loss(self._head_inputs(inputs, data_samples), data_samples)

    def predict(self, inputs: Tensor, data_samples: list | None = None, **kwargs: Any) -> list:
        return self.head.predict(self._head_inputs(inputs, data_samples), data_samples, **kwargs)


def _num_classes(head: dict) -> int:
    return _num_classes(head['head']) if 'head' in head else head.get('num_classes', 1)  # rebalance wraps a head


def _learns(module: nn.Module) -> bool:
    return any(parameter.requires_grad for parameter in module.parameters())


def _tunable(network: Any, tune: str, num_classes: int) -> Any:
    if tune == 'adapters' and not isinstance(network, TimmFeatures):
        raise UsageError(f"tune='adapters' needs a TimmFeatures backbone. With {type(network).__name__}, use 'head'.")
    if isinstance(network, LoRAModel):
        if tune == 'all':
            raise UsageError("LoRAModel saves only its own layers, so it cannot go with tune='all'. Use tune='head'.")
        return network
    network.requires_grad_(tune == 'all')
    if tune == 'adapters':
        network.add_adapters(num_classes)
    return network
