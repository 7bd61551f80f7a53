"""The field's long-tailed split of a balanced data set."""

from typing import Any

import numpy as np
from mmengine.dataset import BaseDataset
from mmpretrain.registry import DATASETS

from ..errors import UsageError
from ..prior import long_tail_counts
from .labels import labels_of
from .wrappers import DatasetWrapper

# With no class below this share of the largest, a data set has no head of its own. MNIST's share is 0.8.
_BALANCED = 0.75


@DATASETS.register_module()
class LongTailDataset(DatasetWrapper, BaseDataset):  # the host's wrappers accept only a BaseDataset
    """Keep ``floor(n_max · ratio^(−j/(C−1)))`` images of class ``j``, drawn as the CIFAR-LT papers draw them.

    In data that is already skewed, ``j`` is a class's rank by size, and a class that has fewer keeps them all.

    Args:
        imbalance_ratio: largest class / smallest class.
        profile: ``'step'`` keeps ``n_max`` images of the first half of the classes and ``n_max / ratio``
            of the rest.
    """

    def __init__(self, dataset: Any, imbalance_ratio: float, profile: str = 'exp', seed: int = 0) -> None:
        DatasetWrapper.__init__(self, dataset)
        self._fully_initialized = True
        labels = labels_of(self.dataset)
        counts = np.bincount(labels)
        members = np.split(np.argsort(labels, kind='stable'), np.cumsum(counts)[:-1])
        sizes = long_tail_counts(int(counts.max()), len(counts), imbalance_ratio, profile)
        if sizes[-1] == 0:
            raise UsageError(
                f'imbalance_ratio={imbalance_ratio} leaves the smallest class no image. Use at most {counts.max()}.'
            )
        if counts.min() < _BALANCED * counts.max():
            ranks = np.argsort(np.argsort(-counts, kind='stable'))
            sizes = [sizes[rank] for rank in ranks]
        random = np.random.RandomState(seed)
        self.indices = np.concatenate([random.permutation(rows)[:size] for rows, size in zip(members, sizes)])
        self._labels = labels[self.indices]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> dict:
        return self.dataset[int(self.indices[index])]

    def get_data_info(self, index: int) -> dict:
        return self.dataset.get_data_info(int(self.indices[index]))

    def get_cat_ids(self, index: int) -> list[int]:
        return [int(self._labels[index])]

    def get_gt_labels(self) -> np.ndarray:
        return self._labels.copy()
