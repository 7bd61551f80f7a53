"""Second stages, which train a head over a frozen first-stage network: cRT, LWS and MiSLAS."""

from typing import Any

import torch
from mmpretrain.models import ImageClassifier
from mmpretrain.registry import MODELS
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from ..errors import UsageError


@MODELS.register_module()
class SecondStageClassifier(ImageClassifier):
    """An ``ImageClassifier`` that trains its head alone. ``load_from`` names the first stage's checkpoint.

    Args:
        update_bn_stats: whether BatchNorm statistics follow the second stage's batches.
        new_head: start from a fresh head, as cRT does, and not from the first stage's.
        **classifier: the arguments of ``ImageClassifier``.
    """

    def __init__(self, update_bn_stats: bool | None = None, new_head: bool = False, **classifier: Any) -> None:
        if update_bn_stats is None:
            raise UsageError(
                'SecondStageClassifier needs update_bn_stats=True (BatchNorm statistics move, as in the '
                'papers) or update_bn_stats=False (they stay as the first stage left them)'
            )
        super().__init__(**classifier)
        self.update_bn_stats, self.new_head = update_bn_stats, new_head
        # Marks our own checkpoints, whose head is to be kept.
        self.register_buffer('is_second_stage', torch.tensor(True))
        self._loaded = self._head_is_untrained = False
        for part in self._frozen_parts():
            part.requires_grad_(False)

    def _frozen_parts(self) -> list[torch.nn.Module]:
        return [self.backbone, self.neck] if self.with_neck else [self.backbone]

    def train(self, mode: bool = True) -> 'SecondStageClassifier':
        super().train(mode)
        for part in self._frozen_parts():
            for module in part.modules():
                module.training = mode and self.update_bn_stats and isinstance(module, _BatchNorm)
        return self

    def loss(self, inputs: Tensor, data_samples: list) -> dict:
        if not self._loaded:
            raise UsageError("A second stage starts from a first stage's checkpoint. Add --cfg-options load_from=PATH.")
        self._head_is_untrained = False
        return super().loss(inputs, data_samples)

    def extract_feat(self, inputs: Tensor, stage: str = 'neck') -> Any:
        if self._head_is_untrained and not self.training:
            raise UsageError(
                "This is a first stage's checkpoint, whose head new_head=True has replaced with a random one. "
                "Name the second stage's checkpoint, or the first stage's config."
            )
        return super().extract_feat(inputs, stage)

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        is_first_stage = f'{prefix}is_second_stage' not in state_dict
        if is_first_stage:
            self._adopt_first_stage(state_dict, prefix)
        self._loaded, self._head_is_untrained = True, is_first_stage and self.new_head
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _adopt_first_stage(self, state_dict: dict, prefix: str) -> None:
        state_dict[f'{prefix}is_second_stage'] = self.is_second_stage
        if self.new_head:
            for key in [key for key in state_dict if key.startswith(f'{prefix}head.')]:
                del state_dict[key]
            state_dict.update(self.head.state_dict(prefix=f'{prefix}head.'))
        for name, parameter in self.named_parameters():
            stored = state_dict.get(prefix + name)
            if name != 'head.scales' and (stored is None or stored.shape != parameter.shape):
                raise UsageError(
                    f'The first-stage checkpoint has no {name} of shape {tuple(parameter.shape)}. Use the '
                    "first stage's network, and its kind of head unless new_head=True."
                )
