"""A finished model together with the splits of its data."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
import torch
from mmpretrain.registry import DATASETS
from torch import Tensor

from ..datasets.configs import user_images_in, without_outside_images
from ..datasets.digests import digests_of
from ..datasets.labels import labels_of, spread_over_classes
from ..datasets.splits import check_classes
from ..datasets.wrappers import ImageInfos
from ..errors import UsageError
from ..prior import log_offsets, shares, target_offsets
from ..record import RunRecord
from .earlier_formats import completed_record
from .model import Model


class Run:
    """Reads a run, and writes nothing into its folder."""

    def __init__(self, model: Model) -> None:
        self.model, self.cfg, self.view, self.classes = model, model.cfg, model.view, model.classes
        self.num_classes = len(self.classes)
        self._features: dict[str, tuple[Tensor, Tensor]] = {}
        self._datasets: dict[str, Any] = {}

    @cached_property
    def record(self) -> RunRecord:
        return completed_record(self.model, lambda: self.dataset('train'))

    @property
    def counts(self) -> np.ndarray:
        assert self.record.class_counts is not None
        return self.record.class_counts

    @property
    def prior_left_at_test(self) -> np.ndarray | None:
        """The class shares that the test logits carry, or None where no formula gives them."""
        return shares(np.ones(self.num_classes)) if self.view.corrects_at_test else self.record.prior_left

    def offsets_to(self, target: np.ndarray) -> Tensor:
        """What takes the test logits to these class shares. Where their prior is unknown, they count as balanced."""
        left = self.prior_left_at_test
        return torch.tensor(target_offsets(target) - (0 if left is None else log_offsets(left)), dtype=torch.float32)

    def sample(self, split: str, most: int) -> tuple[list[dict], Tensor]:
        """About this many of a split's images, with their labels. Large classes give way first, and each keeps one."""
        labels, images = labels_of(self.dataset(split), distinct=split == 'train'), self.images(split)
        rows = spread_over_classes(labels, most)
        return [images[row] for row in rows], torch.from_numpy(labels[rows])

    def dataset(self, split: str) -> Any:
        """Labelled as the record says, and without any outside images."""
        if split not in self._datasets:
            loader = copy.deepcopy(self.cfg.get(f'{split}_dataloader'))
            if not loader:
                raise UsageError(f'The config has no {split}_dataloader. Add one.')
            for part in user_images_in(loader):
                part['checkpoint'] = self.model.checkpoint_path
            with self.model.scope():
                dataset = DATASETS.build(without_outside_images(loader['dataset']))
            check_classes(dataset, self.model.record)
            self._datasets[split] = dataset
        return self._datasets[split]

    def images(self, split: str) -> ImageInfos:
        """In the order of ``features``. A training image comes once, however often wrappers repeat it."""
        return ImageInfos(self.dataset(split), distinct=split == 'train')

    def features(self, split: str) -> tuple[Tensor, Tensor]:
        """What the linear view takes, and the labels. The network runs once for each split."""
        if split not in self._features:
            labels = labels_of(self.dataset(split), distinct=split == 'train')
            if not 0 <= labels.min() <= labels.max() < self.num_classes:
                raise UsageError(f"The {split} labels reach {labels.max()}, beyond the head's classes. Check the data.")
            self._features[split] = self.model.features(self.images(split), split), torch.from_numpy(labels)
        return self._features[split]

    @cached_property
    def validation(self) -> tuple[Tensor, Tensor] | None:
        """The features and labels of the validation images that are neither test nor training images, if any are."""
        if not self.cfg.get('val_dataloader') or self.cfg.val_dataloader.dataset == self.cfg.test_dataloader.dataset:
            return None
        taken = np.concatenate([digests_of(self.dataset('test')), self.record.trained])
        usable = torch.from_numpy(~np.isin(digests_of(self.dataset('val')), taken))
        if not usable.any():
            return None
        features, labels = self.features('val')
        return features[usable], labels[usable]
