"""Unlabelled images, made to pass through another data set's pipeline."""

import copy
from typing import Any

import cv2
import numpy as np
from mmengine.dataset import Compose

from ..errors import UsageError
from .load_image import LOADERS
from .pools import open_pool
from .wrappers import holds_rgb, locate

_SIZE_PROBES = 32


class OutsideImages:
    """A pool's images with the colour order, channels and type of ``like``'s, and its pipeline.

    Where ``like``'s images all have one size, its pipeline may count on that, so these are resized to it.
    """

    def __init__(self, source: Any, like: Any) -> None:
        self.pool = open_pool(source)
        self._model = model = locate(like)[0][0]
        if not isinstance(getattr(model, 'pipeline', None), Compose):
            raise UsageError(f'{type(model).__name__} has no pipeline for outside images to go through')
        steps = model.pipeline.transforms
        loaders = Compose([step for step in steps if isinstance(step, LOADERS)])
        records = [model.get_data_info(int(row)) for row in np.linspace(0, len(model) - 1, _SIZE_PROBES)]
        in_memory = 'img' in records[0]
        if not in_memory and not loaders.transforms:
            raise UsageError('Outside images need a pipeline that loads with LoadImageFromFile or LoadImage')
        probes = [loaders(record)['img'] for record in records]
        self.wants_rgb = in_memory and holds_rgb(like)
        self.size = probes[0].shape[:2] if len({probe.shape[:2] for probe in probes}) == 1 else None
        self.channels, self.dtype = probes[0].shape[2:], probes[0].dtype

    @property
    def pipeline(self) -> Compose:
        """The other data set's as it now is, since a hook may switch it."""
        pipeline = copy.copy(self._model.pipeline)
        pipeline.transforms = [step for step in pipeline.transforms if not isinstance(step, LOADERS)]
        return pipeline

    def __len__(self) -> int:
        return len(self.pool)

    def __getitem__(self, idx: int) -> dict:
        return self.pipeline(self.get_data_info(idx))

    def get_gt_labels(self) -> np.ndarray:
        return np.zeros(len(self), np.int64)

    def get_data_info(self, idx: int) -> dict:
        image = self._fit(self.pool[idx])
        shape = image.shape[:2]
        return {'img': image, 'gt_label': 0, 'sample_idx': idx, 'img_shape': shape, 'ori_shape': shape}

    def _fit(self, image: np.ndarray) -> np.ndarray:
        image = np.array(image, order='C')  # transforms may write to it
        if self.size is not None and image.shape[:2] != self.size:
            image = cv2.resize(image, self.size[::-1], interpolation=cv2.INTER_AREA)
        is_colour = image.shape[2:] == (3,)
        if self.channels != (3,):
            image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if is_colour else image
        elif not is_colour:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        elif self.wants_rgb:
            image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
        return image.reshape(*image.shape[:2], *self.channels).astype(self.dtype, copy=False)
