"""Strong augmentation of whole batches, on the model's device."""

from collections.abc import Callable, Sequence
from functools import partial
from inspect import signature
from typing import Any

import torch
from mmpretrain.models.utils import ClsDataPreprocessor
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...errors import UsageError
from .view import View

_VIEW_SETTINGS = tuple(signature(View).parameters)


@MODELS.register_module()
class AugmentingPreprocessor(ClsDataPreprocessor):
    """The host's preprocessor, after a random ``View`` of each training image, or several.

    Args:
        views: for each, the arguments of ``View`` in which it differs. The batch then holds one view after another.
        **settings: the arguments of ``View``, and the host's.

    Example:
        ``data_preprocessor = dict(type='AugmentingPreprocessor', per_image=2, cutout=0.5)``
    """

    batch_augments: Any

    def __init__(self, views: Sequence[dict] = ({},), **settings: Any) -> None:
        shared = {name: settings.pop(name) for name in _VIEW_SETTINGS if name in settings}
        super().__init__(**settings)
        if not views or not all(isinstance(view, dict) and view.keys() <= {*_VIEW_SETTINGS} for view in views):
            raise UsageError(f'views must list a dict for each view, with any of {", ".join(_VIEW_SETTINGS)}')
        self.views = nn.ModuleList(View(**{**shared, **view}) for view in views)

    def forward(self, data: dict, training: bool = False) -> dict:
        if not training:
            return super().forward(data, training)
        images = self.cast_data(data['inputs'])
        if not torch.is_tensor(images) or images.dtype != torch.uint8:
            raise UsageError(
                'AugmentingPreprocessor needs batches of 8-bit images of one size. Leave normalising to it, '
                "and give the loader collate_fn=dict(type='default_collate')."
            )
        mix = self.batch_augments  # a hook may have switched it
        self.batch_augments = mix and partial(_mix_views_alike, mix)
        try:
            batch = super().forward({**data, 'inputs': self.augment(images)}, training)
        finally:
            self.batch_augments = mix
        samples = batch['data_samples']
        return {**batch, 'data_samples': samples and samples * len(self.views)}

    def augment(self, images: Tensor) -> Tensor:
        images = images.to(torch.float32, memory_format=torch.contiguous_format)
        return torch.cat([view(images) for view in self.views]).contiguous(memory_format=torch.channels_last)


def _mix_views_alike(mix: Callable, images: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """Stacked as the channels of one image, all its views get the same partner and box."""
    mixed, scores = mix(torch.cat(images.split(len(scores)), dim=1), scores)
    return torch.cat(mixed.split(images.shape[1], dim=1)).contiguous(memory_format=torch.channels_last), scores
