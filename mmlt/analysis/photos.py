"""Bring any photo to a model as its test images came."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import LoadImageFromFile, Resize
from mmengine.dataset import Compose
from PIL import Image, ImageOps

from ..datasets import LoadImage
from ..datasets.files.decoding import BACKGROUND
from ..datasets.wrappers import holds_rgb
from ..errors import UsageError
from .run import Run


class Photos:
    """The test pipeline, made to start from a file or from pixels, whatever its data set held.

    Attributes:
        steps: what it does to the size of an image.
        takes_rgb: whether the preprocessor is handed RGB, and not BGR.
    """

    def __init__(self, run: Run) -> None:
        *steps, self._pack = run.model.pipeline.transforms
        first = steps[0] if steps else None
        self.decoding = run.model.record.decoding if isinstance(first, LoadImage) else {}
        self.takes_rgb = False
        if isinstance(first, LoadImage):
            self.loader, self.steps = first, steps[1:]
        elif first and isinstance(first, LoadImageFromFile):
            self.loader, self.steps = LoadImage(grey=first.color_type == 'grayscale'), steps[1:]
        else:  # the data set held small images in memory, so its pipeline may count on their size
            example = run.images('test')[0].get('img')
            if example is None:
                raise UsageError(f'Photos cannot go through {type(first).__name__}. Load with LoadImageFromFile.')
            self.loader = LoadImage(grey=example.shape[2:] != (3,))
            self.steps = [Resize(scale=example.shape[1::-1], interpolation='area'), *steps]
            self.takes_rgb = not self.loader.grey and holds_rgb(run.dataset('test'))
        self.pipeline = self.pipeline_with(self.steps)

    def pipeline_with(self, steps: list[Callable]) -> Callable:
        return Compose([self.loader, *[_swap_colours] * self.takes_rgb, *steps, self._pack])

    def of_file(self, path: str) -> dict:
        return {'img_path': path, 'decoding': self.decoding}

    def fault_of(self, info: dict) -> str:
        """Why an image cannot be loaded, if it cannot."""
        try:
            self.loader(dict(info))
        except UsageError as error:
            return str(error)
        return ''

    def of_pixels(self, image: Any) -> dict:
        """A PIL image, or an 8-bit array of RGB or grey."""
        if isinstance(image, Image.Image):
            if image.mode.startswith(('I', 'F')):
                raise UsageError(f'An image of mode {image.mode} needs the scale that training used. Pass its path.')
            image = ImageOps.exif_transpose(image)
            if self.decoding and image.has_transparency_data:
                image = Image.alpha_composite(
                    Image.new('RGBA', image.size, (*[BACKGROUND] * 3, 255)), image.convert('RGBA')
                )
            image = image.convert('RGB')
        pixels = np.asarray(image)
        if (
            pixels.dtype != np.uint8
            or pixels.ndim not in (2, 3)
            or pixels.shape[2:] not in ((), (3,))
            or not pixels.size
        ):
            raise UsageError(
                f'An image must be a path, a PIL image or H × W × 3 uint8 RGB, not {pixels.dtype} {pixels.shape}'
            )
        colour = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR if pixels.ndim == 2 else cv2.COLOR_RGB2BGR)
        return {'img': cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY) if self.loader.grey else colour}


def _swap_colours(results: dict) -> dict:
    return {**results, 'img': np.ascontiguousarray(results['img'][..., ::-1])}
