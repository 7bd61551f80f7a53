"""The base of the data sets that are lists of image files."""

import copy
from collections.abc import Sequence

import numpy as np
from mmpretrain.datasets import BaseDataset

from .files.listing import Listing


class ListedImages(BaseDataset):
    """Keeps its records in a ``Listing``: the host's pickle for each image is slow to build and to count."""

    def load_listing(self) -> Listing:
        raise NotImplementedError

    def full_init(self) -> None:
        if self._fully_initialized:
            return
        self._listing = self.load_listing()
        self._fully_initialized: bool = True
        if self._indices is not None:
            self.get_subset_(self._indices)

    @property
    def listing(self) -> Listing:
        self.full_init()
        return self._listing

    def __len__(self) -> int:
        return len(self.listing)

    def get_gt_labels(self) -> np.ndarray:
        return self.listing.labels.copy()

    def get_data_info(self, idx: int) -> dict:
        listing = self.listing
        return {
            'img_path': listing.path(idx),
            'gt_label': int(listing.labels[idx]),
            'sample_idx': int(idx) % len(listing),
            'listed_at': listing.listed_at(idx),
        }

    def get_subset_(self, indices: Sequence[int] | int) -> None:
        if isinstance(indices, int):
            indices = range(len(self))[:indices] if indices >= 0 else range(len(self))[indices:]
        self._listing = self.listing.subset(np.asarray(indices, dtype=np.int64))

    def get_subset(self, indices: Sequence[int] | int) -> 'ListedImages':
        subset = copy.copy(self)
        subset.get_subset_(indices)
        return subset
