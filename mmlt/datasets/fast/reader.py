"""Read whole batches as arrays, for pipelines made of known transforms."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import torch
from mmcv.transforms import CenterCrop, RandomFlip, RandomGrayscale, Resize
from mmengine.dataset import BaseDataset
from mmpretrain.datasets import transforms as stock
from mmpretrain.structures import DataSample
from torch.utils.data import get_worker_info

from ..labels import labels_of
from ..load_image import LOADERS
from ..loader import Request, seed_globally
from ..outside_images import OutsideImages
from ..wrappers import as_mixed, closed_set, locate
from .batch_steps import batch_form, image_by_image, transformed
from .handover import Handover, MixedSizes, of_one_shape
from .image_steps import fast_form
from .shared_images import SharedImages
from .sources import Decoded, Mapped, OnDemand, Source

_FIXED = (*LOADERS, Resize, CenterCrop, stock.ResizeEdge, stock.EfficientNetCenterCrop)
_RANDOM = (
    *(RandomFlip, RandomGrayscale, stock.RandomCrop, stock.RandomResizedCrop, stock.EfficientNetRandomCrop),
    *(stock.ColorJitter, stock.RandAugment, stock.AutoAugment, stock.RandomErasing, stock.Cutout),
)
_FIRST = np.array([0])
_LOADING_METHODS = ('__getitem__', 'prepare_data')
_SMALL_IMAGE_PIXELS = 64 * 64


class Memory(NamedTuple):
    """Where a reader may keep pixels: ``own_bytes`` of small images, and the rest in ``shared``."""

    own_bytes: int
    shared: SharedImages | None
    handover: Handover


class _Batch(NamedTuple):
    images: Any
    labels: np.ndarray  # a tensor would take a round trip of its own between the processes
    rows: np.ndarray
    #: The seed and numpy's state after the batch steps, where a worker ran them only for want of memory.
    stream: tuple[int, Any] | None


class BatchReader:
    """Sends pixels and labels through the worker queue, and makes the ``DataSample``s after it.

    Images are decoded once, up to the first random step. What is kept of them changes no batch and no random draw.
    """

    def __init__(self, dataset: Any, leaves: list[Any], memory: Memory, with_paths: bool) -> None:
        closed = closed_set(dataset)
        self._rows, self._labels = locate(closed)[1], labels_of(closed)
        self._leaves, self._handover = leaves, memory.handover
        self._with_paths = with_paths and 'img_path' in leaves[0].get_data_info(0)
        self._starts = np.cumsum([0, *map(len, leaves)])
        self._sources: list[Source] = [OnDemand(leaf, _fixed_steps(leaf), memory.shared) for leaf in leaves]
        steps = leaves[0].pipeline.transforms[len(_fixed_steps(leaves[0])) : -1]
        self._image_steps = list(map(fast_form, steps))
        self._crops_first = bool(steps) and type(steps[0]) is stock.RandomResizedCrop
        batch_forms = list(map(batch_form, steps))
        self._batch_steps = [
            batched or partial(image_by_image, transform=step) for batched, step in zip(batch_forms, self._image_steps)
        ]
        first = OnDemand(leaves[0], _fixed_steps(leaves[0])).take(_FIRST)[0]
        self._is_small = first.shape[0] * first.shape[1] <= _SMALL_IMAGE_PIXELS
        self._is_in_arrays = self._is_small and self._decode(first, memory.own_bytes)
        self._suits_main_process = self._is_small and None not in batch_forms
        self.needs_workers = not (self._is_in_arrays and self._suits_main_process)

    def _decode(self, like: np.ndarray, budget: int) -> bool:
        """Put each source in one array where it fits, and say whether all did."""
        for index, leaf in enumerate(self._leaves):
            source, size = OnDemand(leaf, _fixed_steps(leaf)), len(leaf) * like.nbytes
            if source.take(_FIRST)[0].shape != like.shape:
                return False
            if Mapped.suits(source):
                self._sources[index] = Mapped(leaf)
            elif size <= budget:
                budget -= size
                with suppress(MixedSizes):
                    self._sources[index] = Decoded(source)
        return not any(isinstance(source, OnDemand) for source in self._sources)

    def __getitem__(self, request: Request) -> _Batch:
        seed_globally(request.seed)
        labels = self._labels[request.rows] if request.labels is None else request.labels
        is_closed = request.rows < len(self._rows)
        rows = request.rows - len(self._rows) + self._starts[-2]
        rows[is_closed] = self._rows[request.rows[is_closed]]
        images = self._pixels(rows)
        stream = (request.seed, np.random.get_state()) if self._suits_main_process and get_worker_info() else None
        return _Batch(images, labels, rows, stream)

    def _pixels(self, rows: np.ndarray) -> Any:
        if self._is_in_arrays:
            return self._all_at_once(self._gather(rows))
        images: Iterable[Any] = self._images(rows)
        if self._is_small:
            images = list(images)
            with suppress(MixedSizes):
                return self._all_at_once(np.stack(list(of_one_shape(images))))
        return self._handover.send(map(self._by_itself, images))

    def _by_itself(self, image: Any) -> np.ndarray:
        # A crop reads only its own rows of a stored image.
        return transformed(image if self._crops_first and image.shape[2] > 1 else np.asarray(image), self._image_steps)

    def _all_at_once(self, images: np.ndarray) -> torch.Tensor:
        for step in self._batch_steps:
            images = step(images)
        return torch.from_numpy(images)

    def _images(self, rows: np.ndarray) -> Iterator[Any]:
        origins = (rows >= self._starts[1]).astype(int)
        streams = []
        for origin, source in enumerate(self._sources):
            part = rows[origins == origin] - self._starts[origin]
            streams.append(
                source.images(part) if isinstance(source, OnDemand) else iter(source.take(part) if len(part) else ())
            )
        return (next(streams[origin]) for origin in origins)

    def _gather(self, rows: np.ndarray) -> np.ndarray:
        if len(self._sources) == 1:
            return self._sources[0].take(rows)
        is_open = rows >= self._starts[1]
        parts = [
            (mask, source.take(rows[mask] - start))
            for mask, source, start in zip((~is_open, is_open), self._sources, self._starts)
            if mask.any()
        ]
        images = np.empty((len(rows), *parts[0][1].shape[1:]), parts[0][1].dtype)
        for mask, part in parts:
            images[mask] = part
        return images

    def finish(self, batch: _Batch) -> dict:
        images, labels, rows, stream = batch.images, torch.from_numpy(batch.labels), batch.rows, batch.stream
        if stream is not None:  # Mixup draws next
            seed_globally(stream[0])
            np.random.set_state(stream[1])
        if torch.cuda.is_available():  # the host's own copies would wait for the previous step
            images, labels = images.cuda(non_blocking=True), labels.pin_memory().cuda(non_blocking=True)
        samples = []
        for label, row in zip(labels[:, None].unbind(), rows.tolist()):
            sample = DataSample()
            sample.set_field(label, 'gt_label')
            sample.set_field(row, 'sample_idx', field_type='metainfo')
            if self._with_paths:
                sample.set_field(self._leaves[0].get_data_info(row)['img_path'], 'img_path', field_type='metainfo')
            samples.append(sample)
        return {'inputs': images.permute(0, 3, 1, 2), 'data_samples': samples}


def _fixed_steps(leaf: Any) -> list[Callable]:
    return list(takewhile(lambda step: type(step) in _FIXED, leaf.pipeline.transforms))


def _is_plain(leaf: Any) -> bool:
    """Whether its samples are an image, a label and nothing else, from transforms that touch only the image."""
    is_stock = all(getattr(type(leaf), name, None) is getattr(BaseDataset, name) for name in _LOADING_METHODS)
    if not (is_stock or type(leaf) is OutsideImages) or not leaf.pipeline.transforms:
        return False
    *steps, pack = leaf.pipeline.transforms
    record = leaf.get_data_info(0)
    return (
        all(type(step) in _FIXED + _RANDOM and not getattr(step, 'ignore_empty', False) for step in steps)
        and type(pack) is stock.PackInputs
        and vars(pack) == vars(stock.PackInputs())
        and isinstance(record.get('gt_label'), int)
        and not {'gt_score', 'mask'} & record.keys()
        and ('img' in record or '://' not in record.get('img_path', '://'))
    )


def batch_reader(dataset: Any, memory: Memory, with_paths: bool) -> BatchReader | None:
    """A fast reader for this data set, or None where only its own code can give its samples."""
    leaves = locate(closed_set(dataset))[0]
    if len(leaves) != 1 or not _is_plain(leaves[0]):
        return None
    mixed = as_mixed(dataset)
    if mixed is not None:
        return BatchReader(dataset, [*leaves, mixed.outside], memory, with_paths=False)
    return BatchReader(dataset, leaves, memory, with_paths)
