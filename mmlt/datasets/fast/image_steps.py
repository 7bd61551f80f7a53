"""Stock transforms on one image, with the same random draws and as few passes over it as can be."""

import inspect
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import mmcv
import numpy as np
from mmpretrain.datasets.transforms import ColorJitter, RandomResizedCrop
from PIL import Image

from .batch_steps import is_plain_flip

_GREY_FROM_BGR = (0.114, 0.587, 0.299)
# OpenCV rounds to the nearest, as a recent Pillow does. An older one rounds down.
_ROUNDING = 0.0 if Image.blend(Image.new('L', (1, 1), 0), Image.new('L', (1, 1), 1), 0.75).getpixel((0, 0)) else -0.499
_BRIGHTNESS, _CONTRAST, _SATURATION, _HUE = range(4)
# The stock draws, without a decorator that copies itself on every call
_draw_jitter = inspect.unwrap(vars(ColorJitter)['_rand_params'])
_draw_crop = inspect.unwrap(vars(RandomResizedCrop)['rand_crop_params'])


class _Blend:
    """``own · image + grey · its grey + offset``: any run of brightness, contrast and saturation that does not clip."""

    def __init__(self, image: np.ndarray) -> None:
        self._image = image
        self._own, self._grey, self._offset = 1.0, 0.0, 0.0

    def add(self, step: int, factor: float) -> None:
        """Each step moves the image away from black, from its mean grey, or from each pixel's grey."""
        if step == _SATURATION:
            self._own, self._grey = factor * self._own, self._grey + (1 - factor) * self._own
        else:
            centre = self._mean_grey() if step == _CONTRAST else 0
            self._own, self._grey = factor * self._own, factor * self._grey
            self._offset = factor * self._offset + (1 - factor) * centre
        self._offset += _ROUNDING

    def _mean_grey(self) -> int:
        mean = sum(map(operator.mul, _GREY_FROM_BGR, cv2.sumElems(self._image))) * 3 / self._image.size
        return round((self._own + self._grey) * mean + self._offset)

    def pixels(self) -> np.ndarray:
        own, offset, image = self._own, self._offset, self._image
        if not self._grey:
            return image if (own, offset) == (1, 0) else cv2.addWeighted(image, own, image, 0, offset)
        b, g, r = (self._grey * share for share in _GREY_FROM_BGR)
        rows = [[b + own, g, r, offset], [b, g + own, r, offset], [b, g, r + own, offset]]
        return cv2.transform(image, np.array(rows))


def _hue(image: np.ndarray, shift: float) -> np.ndarray:
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV_FULL)
    hsv[..., 0] += np.uint8(int(shift * 255) % 256)  # the stock one overflows here under numpy 2
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR_FULL)


class FastColorJitter:
    def __init__(self, stock: ColorJitter) -> None:
        self._stock = stock

    def __call__(self, results: dict) -> dict:
        image = results['img']
        if image.dtype != np.uint8 or image.shape[2:] != (3,):
            return self._stock(results)
        order, *factors = _draw_jitter(self._stock)
        blend = _Blend(np.ascontiguousarray(image))
        for step in order.tolist():
            if (factor := factors[step]) is None:
                continue
            if step == _HUE:
                blend = _Blend(_hue(blend.pixels(), factor))
                continue
            blend.add(step, factor)
            if factor > 1:  # only then can a value leave 0 to 255, and be clipped before the next step
                blend = _Blend(blend.pixels())
        results['img'] = blend.pixels()
        return results


def _flip(results: dict, probability: float) -> dict:
    # The stock flip leaves a reversed view, which costs the next step fifty times as much to copy.
    if np.random.random() < probability:
        results['img'] = cv2.flip(results['img'], 1)
    return results


def _resized_crop(results: dict, stock: RandomResizedCrop) -> dict:
    top, left, height, width = _draw_crop(stock, results['img'])
    crop = results['img'][top : top + height, left : left + width]
    results['img'] = mmcv.imresize(crop, stock.scale[::-1], interpolation=stock.interpolation, backend=stock.backend)
    return results


def fast_form(transform: Any) -> Callable:
    """A faster equal of a stock transform, or the transform itself."""
    if type(transform) is ColorJitter:
        return FastColorJitter(transform)
    if type(transform) is RandomResizedCrop:
        return partial(_resized_crop, stock=transform)
    return partial(_flip, probability=transform.prob) if is_plain_flip(transform) else transform
