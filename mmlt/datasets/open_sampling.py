"""Open-Sampling's training set (Wei et al., ICML 2022, arXiv:2206.08802)."""

import math
from typing import Any

import numpy as np
from mmpretrain.registry import DATASETS

from ..complementary import ComplementaryLabels
from ..errors import UsageError, missing_hook
from ..host.loops import is_training
from ..prior import shares
from .labels import labels_of
from .outside_images import OutsideImages
from .wrappers import MixedDataset


@DATASETS.register_module()
class OpenSamplingDataset(MixedDataset):
    """A data set plus slots that each epoch fills with the next images of a pool, labelled ``C + ỹ``, ``ỹ ~ Γ``.

    Args:
        dataset: the closed set. Open-set images go through its pipeline.
        open_set: a folder of images, a ``.npy`` file or a data set config.
        ratio: open images per closed image in an epoch.
        alpha: the α of Γ: a number, ``'mcd'``, or by default max β + min β.
        start: the fraction of the schedule for which the slots stay empty, so that batches are smaller and cheaper.
    """

    def __init__(
        self, dataset: Any, open_set: Any, ratio: float = 1.0, alpha: float | str | None = None, start: float = 0.0
    ) -> None:
        if not 0 <= start < 1:
            raise UsageError(f"OpenSamplingDataset's start is a fraction of the schedule, such as 0.6, not {start}")
        if not 0 < ratio < math.inf:
            raise UsageError(f"OpenSamplingDataset's ratio is open images per closed one, above 0, not {ratio}")
        super().__init__(dataset)
        self.outside = OutsideImages(open_set, like=self.dataset)
        self.closed_labels = labels_of(self.dataset)
        self.num_closed = len(self.closed_labels)
        self.num_open = max(round(ratio * self.num_closed), 1)
        # The slots are spread evenly, so that any stretch of indices has both kinds.
        total = len(self)
        self._open_before = np.arange(total + 1) * self.num_open // total
        self.is_open = np.diff(self._open_before) > 0
        self.labels = ComplementaryLabels(alpha)
        self.labels.follow(shares(np.bincount(self.closed_labels, minlength=len(self.CLASSES or ()))))
        self.start = start
        #: The first epoch with outside images, which ``ComplementaryLabelHook`` works out.
        self.first_epoch = 0
        self._drawn_for: tuple[int, int] | None = None

    def __len__(self) -> int:
        return self.num_closed + self.num_open

    def draw(self, indices: np.ndarray, epoch: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        if not self.labels.is_shared and is_training():
            raise missing_hook('OpenSamplingDataset', 'ComplementaryLabelHook')
        # BatchNorm needs two images, so a batch with fewer closed ones stays whole.
        if epoch < self.first_epoch and len(closed := indices[~self.is_open[indices]]) > 1:
            indices = closed
        if self._drawn_for != (seed, epoch):
            if self._drawn_for is None or self._drawn_for[0] != seed:
                self._pool_order = self.outside_rows(len(self.outside), seed)
            self._quantiles = np.random.default_rng([seed, 2, epoch]).random(self.num_open)
            self._drawn_for = (seed, epoch)
        is_open, open_before = self.is_open[indices], self._open_before[indices]
        rows, slots = indices - open_before, open_before[is_open]
        labels = self.closed_labels[np.where(is_open, 0, rows)]
        rows[is_open] = self.num_closed + self._pool_order[(epoch * self.num_open + slots) % len(self.outside)]
        bounds = np.cumsum(self.labels.distribution)
        drawn = np.searchsorted(bounds, self._quantiles[slots] * bounds[-1], side='right')
        labels[is_open] = len(bounds) + drawn
        return rows, labels

    def outside_rows(self, epochs: int, seed: int) -> np.ndarray:
        return np.random.default_rng([seed, 1]).permutation(len(self.outside))[: epochs * self.num_open]

    def mean_target(self) -> np.ndarray:
        return self.labels.mean_target

    def load(self, row: int, label: int) -> dict:
        if row < self.num_closed:
            sample = self.dataset[row]
            if 'gt_score' in sample['data_samples']:
                raise UsageError('Open-Sampling needs one gt_label an image. Drop gt_score from the data set.')
            return sample
        sample = self.outside[row - self.num_closed]
        sample['data_samples'].set_gt_label(label)
        return sample

    def __getitem__(self, index: int) -> dict:
        """The image at ``index`` in the first epoch, for browsing. An open-set image shows its ``ỹ``."""
        rows, labels = self.draw(np.array([range(len(self))[index]]), epoch=0, seed=0)
        return self.load(int(rows[0]), int(labels[0]) % len(self.labels.distribution))

    def __getitems__(self, indices: list[int]) -> list[dict]:
        # Only a plain DataLoader calls this. It knows no epoch, so the labels would never change.
        raise missing_hook('OpenSamplingDataset', 'ComplementaryLabelHook')

    def get_gt_labels(self) -> np.ndarray:
        raise UsageError('OpenSamplingDataset must be the outermost data set. Move the other wrapper inside it.')
