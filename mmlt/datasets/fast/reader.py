"""Read whole batches as arrays, for pipelines made of known transforms."""

from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from mmcv.transforms import CenterCrop, RandomFlip, RandomGrayscale, Resize
from mmengine.dataset import BaseDataset
from mmpretrain.datasets import transforms as stock
from mmpretrain.structures import DataSample

from ..labels import labels_of
from ..load_image import LOADERS
from ..loader import Request, seed_globally
from ..wrappers import as_mixed, closed_set, locate
from .batch_steps import BatchStep, batch_form, image_by_image
from .image_steps import fast_form
from .sources import Decoded, Mapped, MixedSizes, OnDemand, Source

_FIXED = (*LOADERS, Resize, CenterCrop, stock.ResizeEdge, stock.EfficientNetCenterCrop)
_RANDOM = (
    *(RandomFlip, RandomGrayscale, stock.RandomCrop, stock.RandomResizedCrop, stock.EfficientNetRandomCrop),
    *(stock.ColorJitter, stock.RandAugment, stock.AutoAugment, stock.RandomErasing, stock.Cutout),
)
_SMALL_IMAGE_PIXELS = 64 * 64


class BatchReader:
    """Sends pixels and labels through the worker queue, and makes the ``DataSample``s after it."""

    def __init__(self, dataset: Any, leaves: list[Any], cache_bytes: int, with_paths: bool) -> None:
        closed = closed_set(dataset)
        self._rows, self._labels = locate(closed)[1], labels_of(closed)
        self._leaves = leaves
        self._with_paths = with_paths and 'img_path' in leaves[0].get_data_info(0)
        self._starts = np.cumsum([0, *map(len, leaves)])
        self._batch_steps: list[BatchStep] = []
        self._sources: list[Source] = [OnDemand(leaf, list(map(fast_form, _image_steps(leaf)))) for leaf in leaves]
        self.needs_workers = True
        self._cache(cache_bytes)

    def _cache(self, budget: int) -> None:
        """Decode small images once, up to the first random step, and do the rest on the batch."""
        sources = [OnDemand(leaf, _fixed_steps(leaf)) for leaf in self._leaves]
        image = sources[0].take(np.array([0]))[0]
        if image.shape[0] * image.shape[1] > _SMALL_IMAGE_PIXELS or len(self._leaves[0]) * image.nbytes > budget:
            return
        cached: list[Source] = []
        for source in sources:
            size = len(source.dataset) * image.nbytes
            if Mapped.suits(source):
                cached.append(Mapped(source.dataset))
            elif size > budget:
                cached.append(source)
            else:
                budget -= size
                try:
                    cached.append(Decoded(source))
                except MixedSizes:
                    return
        if any(source.take(np.array([0]))[0].shape != image.shape for source in cached):
            return
        steps = _image_steps(self._leaves[0])[len(_fixed_steps(self._leaves[0])) :]
        batch_steps = [batch_form(step) for step in steps]
        self._sources = cached
        self._batch_steps = [
            batched or partial(image_by_image, transform=fast_form(step)) for batched, step in zip(batch_steps, steps)
        ]
        self.needs_workers = None in batch_steps or any(isinstance(source, OnDemand) for source in cached)

    def __getitem__(self, request: Request) -> tuple[torch.Tensor, torch.Tensor, np.ndarray]:
        seed_globally(request.seed)
        labels = self._labels[request.rows] if request.labels is None else request.labels
        is_closed = request.rows < len(self._rows)
        rows = request.rows - len(self._rows) + self._starts[-2]
        rows[is_closed] = self._rows[request.rows[is_closed]]
        images = self._gather(rows)
        for step in self._batch_steps:
            images = step(images)
        return torch.from_numpy(images), torch.from_numpy(labels), rows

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

    def finish(self, batch: tuple[torch.Tensor, torch.Tensor, np.ndarray]) -> dict:
        images, labels, rows = batch
        if torch.cuda.is_available():  # the host's own copies would wait for the previous step
            images, labels = images.cuda(non_blocking=True), labels.cuda(non_blocking=True)
        samples = []
        for label, row in zip(labels[:, None].unbind(), rows.tolist()):
            sample = DataSample()
            sample.set_field(label, 'gt_label')
            sample.set_field(row, 'sample_idx', field_type='metainfo')
            if self._with_paths:
                sample.set_field(self._leaves[0].get_data_info(row)['img_path'], 'img_path', field_type='metainfo')
            samples.append(sample)
        return {'inputs': images.permute(0, 3, 1, 2), 'data_samples': samples}


def _image_steps(leaf: Any) -> list[Callable]:
    return leaf.pipeline.transforms[:-1]


def _fixed_steps(leaf: Any) -> list[Callable]:
    return list(takewhile(lambda step: type(step) in _FIXED, leaf.pipeline.transforms))


def _is_plain(leaf: Any) -> bool:
    """Whether its samples are an image, a label and nothing else, from transforms that touch only the image."""
    if not isinstance(leaf, BaseDataset) or not leaf.pipeline.transforms:
        return False
    *steps, pack = leaf.pipeline.transforms
    record = leaf.get_data_info(0)
    return (
        type(leaf).__getitem__ is BaseDataset.__getitem__
        and type(leaf).prepare_data is BaseDataset.prepare_data
        and all(type(step) in _FIXED + _RANDOM and not getattr(step, 'ignore_empty', False) for step in steps)
        and type(pack) is stock.PackInputs
        and vars(pack) == vars(stock.PackInputs())
        and isinstance(record.get('gt_label'), int)
        and not {'gt_score', 'mask'} & record.keys()
        and ('img' in record or '://' not in record.get('img_path', '://'))
    )


def batch_reader(dataset: Any, cache_bytes: int, with_paths: bool) -> BatchReader | None:
    """A fast reader for this data set, or None where only its own code can give its samples."""
    leaves = locate(closed_set(dataset))[0]
    if len(leaves) != 1 or not _is_plain(leaves[0]):
        return None
    mixed = as_mixed(dataset)
    if mixed is not None:
        return BatchReader(dataset, [*leaves, mixed.outside], cache_bytes, with_paths=False)
    return BatchReader(dataset, leaves, cache_bytes, with_paths)
