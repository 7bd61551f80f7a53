"""Label new images with a finished model."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor

from ..datasets.files.images import files_below, is_image_name
from ..errors import UsageError
from ..prior import shares
from ..progress import say
from .photos import Photos
from .run import Run
from .unknown import UnknownRule, unknown_rule

_AT_ONCE = 1024


class Outcome(NamedTuple):
    """What the model makes of one image. An image that cannot be read has an ``error`` and no ``logits``."""

    image: Any
    logits: Tensor | None
    unknown: bool | None
    error: str = ''


def images_in(items: Iterable[Any]) -> Iterator[Any]:
    """Each folder gives its image files at any depth, in a fixed order. Paths become absolute."""
    for item in items:
        if not isinstance(item, str | os.PathLike):
            yield item
        elif (path := Path(os.path.abspath(Path(item).expanduser()))).is_dir():  # noqa: PTH100
            yield from filter(is_image_name, files_below(path))
        else:
            yield str(path)


class Predictor:
    """What ``mmlt.load`` gives.

    Attributes:
        classes: the class names in label order.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.classes = run, list(run.classes)
        self._photos = Photos(run)

    @cached_property
    def _rule(self) -> UnknownRule | None:
        try:
            return unknown_rule(self.run)
        except (UsageError, OSError) as error:
            say(f"`unknown` is left empty, as it needs the model's data once; --data DIR names that. {error}")
            return None

    def predict(self, images: Any, top: int = 1, target_shares: Mapping[str, float] | None = None) -> list[dict]:
        """A dict for each image, with the columns of ``mmlt predict``.

        Args:
            images: one or several of: a file, a folder, a PIL image, an array of H × W × 3 uint8 RGB.
            top: how many guesses to give.
            target_shares: the share of each class that is expected among these images.
        """
        is_one = isinstance(images, str | os.PathLike | Image.Image) or getattr(images, 'ndim', 4) < 4
        target = None if target_shares is None else self._target(target_shares)
        return list(self.rows(self.outcomes(images_in([images] if is_one else images)), top, target))

    def _target(self, amounts: Mapping[str, float]) -> np.ndarray:
        values = np.array([amounts.get(name, np.nan) for name in self.classes], float)
        if len(amounts) != len(set(self.classes)) or not (
            np.isfinite(values).all() and values.min() >= 0 < values.max()
        ):
            raise UsageError(f'target_shares needs a number of 0 or more for each of the {len(values)} classes')
        return shares(values)

    def outcomes(self, images: Iterable[Any]) -> Iterator[Outcome]:
        for part in batched(images, _AT_ONCE, strict=False):
            yield from self._of_part(list(part))

    def _of_part(self, images: list[Any]) -> list[Outcome]:
        model, photos, rule = self.run.model, self._photos, self._rule
        infos = [photos.of_file(image) if isinstance(image, str) else photos.of_pixels(image) for image in images]
        done: dict[int, Outcome] = {}
        while rows := [row for row in range(len(images)) if row not in done]:
            try:
                for features in model.feature_batches([infos[row] for row in rows], 'new', photos.pipeline):
                    logits = model.view.trained.logits(features)
                    flags = [None] * len(logits) if rule is None else rule.flags(features).tolist()
                    done.update({row: Outcome(images[row], own, flag) for row, own, flag in zip(rows, logits, flags)})
                    rows = rows[len(logits) :]
            except UsageError:
                faults = {row: fault for row in rows[: model.batch_size] if (fault := photos.fault_of(infos[row]))}
                if not faults:
                    raise
                done.update({row: Outcome(images[row], None, True, fault) for row, fault in faults.items()})
        return [done[row] for row in range(len(images))]

    def columns(self, top: int) -> list[str]:
        if top < 1:
            raise UsageError(f'The number of guesses must be 1 or more, not {top}')
        further = [
            f'{name}_{rank}' for rank in range(2, min(top, len(self.classes)) + 1) for name in ('class', 'confidence')
        ]
        return ['image', 'class', 'confidence', 'unknown', *further, 'error']

    def rows(self, outcomes: Iterable[Outcome], top: int, target: np.ndarray | None) -> Iterator[dict]:
        columns, offsets = self.columns(top), 0 if target is None else self.run.offsets_to(target)
        guessed = [name for name in columns if name.startswith(('class', 'confidence'))]
        for image, logits, unknown, error in outcomes:
            row = {**dict.fromkeys(columns), 'image': image, 'unknown': unknown, 'error': error or None}
            if logits is not None:
                confidences, labels = (part.tolist() for part in (logits + offsets).softmax(0).topk(len(guessed) // 2))
                row.update(zip(guessed, (x for label, p in zip(labels, confidences) for x in (self.classes[label], p))))
            yield row
