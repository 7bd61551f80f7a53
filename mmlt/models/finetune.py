"""A head over a pretrained backbone, after LIFT (Shi et al., ICML 2024, arXiv:2309.10019)."""

from typing import Any

import torch
from mmpretrain.models import ImageClassifier
from mmpretrain.registry import MODELS
from torch import Tensor


@MODELS.register_module()
class FinetuneClassifier(ImageClassifier):
    """An ``ImageClassifier`` whose head takes its width from a ``TimmFeatures`` backbone.

    Args:
        tune_backbone: train the backbone too. Frozen, it runs once for each image, and ``FinetuneHook``
            trains the head on the stored features.
        **classifier: the other arguments of ``ImageClassifier``.
    """

    def __init__(self, backbone: dict, head: dict, tune_backbone: bool = False, **classifier: Any) -> None:
        network = MODELS.build(backbone).requires_grad_(tune_backbone)
        super().__init__(backbone=network, head={**head, 'in_channels': network.out_channels}, **classifier)
        self.tune_backbone = tune_backbone

    def train(self, mode: bool = True) -> 'FinetuneClassifier':
        super().train(mode)
        self.backbone.train(mode and self.tune_backbone)
        return self

    def loss(self, inputs: Tensor, data_samples: list) -> dict:
        if 'features' in data_samples[0]:
            return self.head.loss((torch.stack([sample.features for sample in data_samples]),), data_samples)
        return super().loss(inputs, data_samples)
