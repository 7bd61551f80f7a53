"""Stock transforms on a whole N × H × W × C batch. Each image still gets its own random draw."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import RandomFlip
from mmpretrain.datasets.transforms import RandomCrop
from numpy.lib.stride_tricks import sliding_window_view

BatchStep = Callable[[np.ndarray], np.ndarray]


def random_crop(images: np.ndarray, size: Sequence[int], padding: int) -> np.ndarray:
    count, height, width, channels = images.shape
    padded = np.zeros((count, height + 2 * padding, width + 2 * padding, channels), images.dtype)
    padded[:, padding : padding + height, padding : padding + width] = images
    window = (min(size[0], padded.shape[1]), min(size[1], padded.shape[2]), channels)
    windows = sliding_window_view(padded, window, axis=(1, 2, 3))  # type: ignore[call-overload]
    top, left = (np.random.randint(places, size=count) for places in windows.shape[1:3])
    return windows[np.arange(count), top, left, 0]


def as_one_image(function: Callable, images: np.ndarray, *args: Any) -> np.ndarray:
    """Apply an OpenCV function that works row by row to all the images in one call."""
    return function(images.reshape(-1, *images.shape[2:]), *args).reshape(images.shape)


def random_flip(images: np.ndarray, probability: float) -> np.ndarray:
    chosen = np.flatnonzero(np.random.random(len(images)) < probability)
    if len(chosen):
        images[chosen] = as_one_image(cv2.flip, images[chosen], 1)
    return images


def transformed(image: np.ndarray, transforms: Sequence[Callable]) -> np.ndarray:
    """From H × W × C to the same. In between, a grey image has two dimensions, as the host loads it."""
    results = {'img': image[..., 0] if image.shape[2] == 1 else image}
    for transform in transforms:
        results = transform(results)
    return np.atleast_3d(results['img'])


def image_by_image(images: np.ndarray, transform: Callable) -> np.ndarray:
    return np.stack([transformed(image, [transform]) for image in images])


def is_plain_flip(transform: Any) -> bool:
    return type(transform) is RandomFlip and transform.direction == 'horizontal' and isinstance(transform.prob, float)


def batch_form(transform: Any) -> BatchStep | None:
    """The batch form of a stock transform, or None where it has none with these settings."""
    if type(transform) is RandomCrop:
        padding = transform.padding or 0
        if isinstance(padding, int) and transform.pad_val == 0 and not transform.pad_if_needed:
            return partial(random_crop, size=transform.crop_size, padding=padding)
    return partial(random_flip, probability=transform.prob) if is_plain_flip(transform) else None
