"""One random view of a batch."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from ...errors import UsageError
from .operations import COLOUR, GEOMETRY, USUAL, cut_out, random_crops, warp


class View(nn.Module):
    """Random operations in the manner of RandAugment and Cutout. Each image draws its own, and their amounts.

    Args:
        operations: the names to draw from; by default all but ``hue``.
        per_image: how many of them an image gets, on average.
        strength: from 0 to 1. Amounts are uniform between plus and minus this.
        cutout: the side of a grey box in every image, as a fraction of the image's.
        least_area: below 1, each image is first cropped to a random share of its area, from this up.
        flip, grey: the chances that an image is mirrored, and that it loses its colour.
    """

    chances: Tensor

    def __init__(
        self,
        operations: Sequence[str] = USUAL,
        per_image: float = 2.0,
        strength: float = 1.0,
        cutout: float = 0.0,
        least_area: float = 1.0,
        flip: float = 0.0,
        grey: float = 0.0,
    ) -> None:
        super().__init__()
        if unknown := set(operations) - {*GEOMETRY, *COLOUR}:
            raise UsageError(f'There is no operation {min(unknown)!r}. Choose from {", ".join([*GEOMETRY, *COLOUR])}.')
        fractions = (strength, cutout, least_area, flip, grey)
        if not (0 <= per_image <= len(set(operations)) and all(0 <= value <= 1 for value in fractions)):
            raise UsageError(
                f'AugmentingPreprocessor needs per_image from 0 to {len(set(operations))}, its number of operations, '
                'and strength, cutout, least_area, flip and grey from 0 to 1'
            )
        self.colour = [operation for name, operation in COLOUR.items() if name in operations]
        self.warps = per_image > 0 and any(name in operations for name in GEOMETRY)
        allowed = [name in operations for name in GEOMETRY] + [True] * len(self.colour)
        self.register_buffer('chances', torch.tensor(allowed) * per_image / max(sum(allowed), 1), persistent=False)
        self.strength, self.cutout, self.least_area, self.flip, self.grey = fractions

    def forward(self, images: Tensor) -> Tensor:
        if self.least_area < 1:
            images = random_crops(images, self.least_area)
        draws, amounts = torch.rand(2, len(images), len(self.chances), device=images.device)
        chosen = draws < self.chances
        amounts = (2 * amounts - 1) * self.strength * chosen
        for column, operation in enumerate(self.colour, start=len(GEOMETRY)):
            images = _apply(operation, images, amounts[:, column, None, None, None], chosen[:, column])
        if self.warps:
            images = warp(images, amounts[:, : len(GEOMETRY)])
        if self.flip:
            images = torch.where(torch.rand_like(images[:, :1, :1, :1]) < self.flip, images.flip(3), images)
        if self.grey:
            images = torch.where(torch.rand_like(images[:, :1, :1, :1]) < self.grey, images.mean(1, True), images)
        if self.cutout:
            images = cut_out(images, torch.rand(len(images), 2, device=images.device), self.cutout)
        return images


def _apply(operation: Callable, images: Tensor, amounts: Tensor, chosen: Tensor) -> Tensor:
    if not images.is_cpu:  # picking the rows would wait for the device
        return torch.where(chosen[:, None, None, None], operation(images, amounts), images)
    rows = chosen.nonzero()[:, 0]
    return images.index_copy(0, rows, operation(images[rows], amounts[rows])) if len(rows) else images
