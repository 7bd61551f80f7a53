"""The augmentation of LIFT+: crops that are small early in a run, and the whole image at its end."""

from typing import Any

import torch
from mmengine.logging import MessageHub
from mmpretrain.models.utils import ClsDataPreprocessor
from mmpretrain.registry import MODELS

from ...errors import UsageError
from .operations import random_crops


@MODELS.register_module()
class GrowingCropPreprocessor(ClsDataPreprocessor):
    """The host's preprocessor, after a random crop of each training image, in the image's own shape.

    Args:
        least_area: of a crop at the first step, as a share of the image. It rises to 1 over the run.
    """

    def __init__(self, least_area: float = 0.08, **host_settings: Any) -> None:
        super().__init__(**host_settings)
        if not 0 < least_area <= 1:
            raise UsageError(f'least_area is a share of the image, above 0 and up to 1, not {least_area}')
        self.least_area = least_area

    def forward(self, data: dict, training: bool = False) -> dict:
        if training:
            hub, images = MessageHub.get_current_instance(), self.cast_data(data['inputs'])
            done = hub.get_info('iter', 0) / hub.get_info('max_iters', 1)
            images = images if torch.is_tensor(images) else torch.stack(images)
            data = {**data, 'inputs': random_crops(images.float(), self.least_area + (1 - self.least_area) * done)}
        return super().forward(data, training)
