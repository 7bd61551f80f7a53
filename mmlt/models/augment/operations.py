"""Image operations on a whole N × C × H × W batch of values from 0 to 255.

Each takes one ``amount`` an image, from -1 to 1, shaped N × 1 × 1 × 1. None depends on the order of the channels.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

GREY = 128.0


def _blend(images: Tensor, base: Tensor, amount: Tensor) -> Tensor:
    return torch.lerp(base, images, 1 + 0.9 * amount).clamp_(0, 255)


def brightness(images: Tensor, amount: Tensor) -> Tensor:
    return (images * (1 + 0.9 * amount)).clamp_(0, 255)


def contrast(images: Tensor, amount: Tensor) -> Tensor:
    return _blend(images, images.mean(dim=(1, 2, 3), keepdim=True), amount)


def saturation(images: Tensor, amount: Tensor) -> Tensor:
    return _blend(images, images.mean(dim=1, keepdim=True), amount)


def sharpness(images: Tensor, amount: Tensor) -> Tensor:
    return _blend(images, F.avg_pool2d(images, 3, stride=1, padding=1, count_include_pad=False), amount)


def auto_contrast(images: Tensor, amount: Tensor) -> Tensor:
    low, high = images.amin(dim=(2, 3), keepdim=True), images.amax(dim=(2, 3), keepdim=True)
    return torch.where(high > low, (images - low) * (255 / (high - low)), images)


def equalise(images: Tensor, amount: Tensor) -> Tensor:
    """Replace each value by the share of its channel that is no brighter."""
    levels = images.flatten(2).long()
    counts = images.new_zeros(*levels.shape[:2], 256).scatter_add_(2, levels, images.new_ones(()).expand_as(levels))
    return (counts.cumsum(dim=2) * 255 / levels.shape[2]).gather(2, levels).view(images.shape)


def posterise(images: Tensor, amount: Tensor) -> Tensor:
    step = 2 ** (6 * amount.abs()).round()
    return (images / step).floor_() * step


def solarise(images: Tensor, amount: Tensor) -> Tensor:
    return torch.where(images > 255 * (1 - amount.abs()), 255 - images, images)


def hue(images: Tensor, amount: Tensor) -> Tensor:
    """Turn the colours about the grey axis. An amount of 1 is a quarter turn."""
    angle, grey = amount * math.pi / 2, images.mean(dim=1, keepdim=True)
    across = (images.roll(1, dims=1) - images.roll(-1, dims=1)) / math.sqrt(3)
    return (grey + angle.cos() * (images - grey) + angle.sin() * across).clamp_(0, 255)


COLOUR: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    operation.__name__: operation
    for operation in (auto_contrast, equalise, brightness, contrast, saturation, sharpness, posterise, solarise, hue)
}
GEOMETRY = ('rotate', 'shear_x', 'shear_y', 'shift_x', 'shift_y', 'zoom')
USUAL = tuple(name for name in (*GEOMETRY, *COLOUR) if name != 'hue')


def warp(images: Tensor, amounts: Tensor) -> Tensor:
    """All of ``GEOMETRY`` in one resampling, from N × 6 amounts.

    An amount of 1 is 45°, a shear of ½, a third of the side, or a zoom of √2. What comes into view is grey.
    """
    turn, shear_x, shear_y, shift_x, shift_y, zoom = amounts[:, :, None, None].unbind(dim=1)
    height, width = images.shape[2:]
    x = torch.arange(width, device=images.device) - (width - 1) / 2
    y = torch.arange(height, device=images.device)[:, None] - (height - 1) / 2
    cos, sin = (2 ** (-zoom / 2) * part(turn * math.pi / 4) for part in (torch.cos, torch.sin))
    source_x = cos * x + (shear_x / 2 - sin) * y + shift_x * width / 3
    source_y = (shear_y / 2 + sin) * x + cos * y + shift_y * height / 3
    grid = torch.stack([source_x * (2 / width), source_y * (2 / height)], dim=3)
    return F.grid_sample(images - GREY, grid, align_corners=False) + GREY


def cut_out(images: Tensor, centres: Tensor, side: float) -> Tensor:
    """Grey out a box in each image. Its N × 2 centres and its side are fractions of the image's sides."""
    rows, columns = (
        ((torch.arange(size, device=images.device) + 0.5) / size - centre[:, None]).abs() < side / 2
        for size, centre in zip(images.shape[2:], centres.unbind(dim=1))
    )
    return torch.where(rows[:, None, :, None] & columns[:, None, None, :], GREY, images)


def random_crops(images: Tensor, least_area: float) -> Tensor:
    draws = torch.rand(len(images), 3, device=images.device)
    sides = (least_area + (1 - least_area) * draws[:, :1]).sqrt()
    centres = (1 - sides) * (2 * draws[:, 1:] - 1)
    frames = torch.cat([torch.diag_embed(sides.expand(-1, 2)), centres[:, :, None]], dim=2)
    grid = F.affine_grid(frames, list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, padding_mode='border', align_corners=False)
