"""Re-sampling by class."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from mmengine.dist import get_dist_info, sync_random_seed
from mmpretrain.registry import DATA_SAMPLERS
from torch.utils.data import Sampler

from ..errors import UsageError, missing_hook
from ..prior import power_shares
from .labels import labels_of
from .wrappers import as_mixed, closed_set


@DATA_SAMPLERS.register_module()
class RebalancingSampler(Sampler):
    """Draw class ``j`` in proportion to ``n_j^q``. An epoch depends on the seed and its number alone.

    Each class gets its share of the epoch to within one image, and shows all its images before it repeats
    any. Slots for outside images are not re-sampled.

    Args:
        q: 0 is class-balanced, 0.5 square-root, and 1 the data as it is.
        start: the fraction of the schedule before which sampling is plain. 0.8 gives deferred re-sampling.
        progressive: move from 1 at ``start`` to ``q`` in the last epoch, and not at once.
        shuffle: what a base config's sampler leaves behind; it must be true.

    Example:
        ``train_dataloader = dict(sampler=dict(type='RebalancingSampler', q=0.5))``
    """

    def __init__(
        self,
        dataset: Any,
        q: float = 0.0,
        start: float = 0.0,
        progressive: bool = False,
        shuffle: bool = True,
        seed: int | None = None,
    ) -> None:
        if not (0 <= q <= 1 and 0 <= start < 1 and shuffle):
            raise UsageError(
                'RebalancingSampler needs q from 0 to 1, start as a fraction of the schedule, and shuffle=True'
            )
        self.q, self.start, self.progressive = q, start, progressive
        self.rank, self.world_size = get_dist_info()
        self.seed = int(sync_random_seed()) if seed is None else seed
        self.epoch = 0
        self.total_epochs: int | None = None
        self._size = len(dataset)
        labels = labels_of(closed_set(dataset))
        mixed = as_mixed(dataset)
        is_open = np.zeros(len(labels), bool) if mixed is None else mixed.is_open
        self._open_slots = np.flatnonzero(is_open)
        self._counts = np.bincount(labels)
        by_class = np.flatnonzero(~is_open)[np.argsort(labels, kind='stable')]
        self._members = np.split(by_class, np.cumsum(self._counts)[:-1])

    def power(self, epoch: int) -> float:
        if self.start == 0 and not self.progressive:
            return self.q
        if self.total_epochs is None:
            if epoch == 0:  # the iteration loop asks before any hook has run
                return 1.0
            raise missing_hook('A deferred or progressive RebalancingSampler')
        if epoch / self.total_epochs < self.start:
            return 1.0
        ramp = self.total_epochs - 1 - self.start * self.total_epochs
        if not self.progressive or ramp <= 0:
            return self.q
        return 1 + (self.q - 1) * min((epoch - self.start * self.total_epochs) / ramp, 1)

    def class_shares(self, epoch: int) -> np.ndarray:
        return power_shares(self._counts, self.power(epoch))

    def set_epoch(self, epoch: int) -> None:
        if self.total_epochs is None:
            self.power(epoch + 1)  # without the hook, fail before the first step
        self.epoch = epoch

    def __len__(self) -> int:
        return math.ceil(self._size / self.world_size)

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self.seed, self.epoch])
        bounds = np.round(np.cumsum(self.class_shares(self.epoch)) * self._counts.sum(), 6)
        quotas = np.diff(np.floor(bounds + random.random()).astype(int), prepend=0)
        drawn = [np.resize(random.permutation(rows), quota) for rows, quota in zip(self._members, quotas)]
        order = random.permutation(np.concatenate([*drawn, self._open_slots]))
        return iter(np.resize(order, len(self) * self.world_size)[self.rank :: self.world_size].tolist())
