"""Data set wrappers, and the one way to look through them."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from mmengine.dataset import ClassBalancedDataset, RepeatDataset
from mmpretrain.registry import DATASETS
from torch.utils.data import ConcatDataset

from ..host.loops import unsliced


class DatasetWrapper:
    def __init__(self, dataset: Any) -> None:
        self.dataset = DATASETS.build(dataset) if isinstance(dataset, dict) else dataset
        if hasattr(self.dataset, 'full_init'):
            self.dataset.full_init()

    def full_init(self) -> None:
        """Construction has done it."""

    @property
    def metainfo(self) -> dict:
        return getattr(self.dataset, 'metainfo', {})

    @property
    def CLASSES(self) -> Sequence[str] | None:
        return self.metainfo.get('classes')

    @property
    def pipeline(self) -> Any:
        """That of the data sets beneath, which the host's ``browse_dataset.py`` reads and replaces."""
        return locate(self.dataset)[0][0].pipeline

    @pipeline.setter
    def pipeline(self, pipeline: Any) -> None:
        for leaf in locate(self.dataset)[0]:
            leaf.pipeline = pipeline


class MixedDataset(DatasetWrapper):
    """The outermost wrapper of a training set, with slots that each epoch fills with images of no class."""

    outside: Any
    is_open: np.ndarray

    def draw(self, indices: np.ndarray, epoch: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """What these indices hold in an epoch: rows of ``dataset`` followed by ``outside``, and labels."""
        raise NotImplementedError

    def outside_rows(self, epochs: int, seed: int) -> np.ndarray:
        """The rows of ``outside`` that so many epochs reach."""
        raise NotImplementedError

    def mean_target(self) -> np.ndarray:
        """The soft target that an outside image has on average."""
        raise NotImplementedError

    def load(self, row: int, label: int) -> dict:
        """One image that ``draw`` chose."""
        raise NotImplementedError


def as_mixed(dataset: Any) -> MixedDataset | None:
    dataset = unsliced(dataset)
    return dataset if isinstance(dataset, MixedDataset) else None


def closed_set(dataset: Any) -> Any:
    """A training set without its outside images."""
    mixed = as_mixed(dataset)
    return dataset if mixed is None else mixed.dataset


def locate(dataset: Any) -> tuple[list[Any], np.ndarray]:
    """The data sets beneath all wrappers, and for each index its row in their concatenation."""
    dataset = unsliced(dataset)
    if isinstance(dataset, ConcatDataset):
        leaves: list[Any] = []
        parts = []
        for inner, rows in map(locate, dataset.datasets):
            parts.append(rows + sum(map(len, leaves)))
            leaves += inner
        return leaves, np.concatenate(parts)
    if isinstance(dataset, RepeatDataset):
        indices = np.arange(len(dataset)) % len(dataset.dataset)
    elif isinstance(dataset, ClassBalancedDataset):
        indices = dataset.repeat_indices
    elif hasattr(dataset, 'dataset') and hasattr(dataset, 'indices'):
        indices = dataset.indices
    else:
        return [dataset], np.arange(len(dataset))
    leaves, rows = locate(dataset.dataset)
    return leaves, rows[np.asarray(indices, dtype=np.int64)]


def lists_its_images(dataset: Any) -> bool:
    """Whether its images can be named without loading them, as those of all the host's data sets can."""
    return isinstance(dataset, Sized) and all(hasattr(leaf, 'get_data_info') for leaf in locate(dataset)[0])


def holds_rgb(dataset: Any) -> bool:
    """Whether its images in memory are RGB, as those of the host's data sets are. Files give BGR."""
    return getattr(locate(dataset)[0][0], 'channel_order', 'rgb') == 'rgb'


class ImageInfos(Sequence):
    """The ``get_data_info`` of each index of a data set, or with ``distinct`` of each of its images once."""

    def __init__(self, dataset: Any, distinct: bool = False) -> None:
        self._leaves, rows = locate(dataset)
        self._rows = np.unique(rows) if distinct else rows
        self._starts = np.cumsum([0, *map(len, self._leaves)])

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        row = self._rows[index]
        leaf = np.searchsorted(self._starts, row, side='right') - 1
        return self._leaves[leaf].get_data_info(int(row - self._starts[leaf]))
