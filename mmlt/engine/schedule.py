"""A learning-rate schedule in fractions of the run."""

import math
from collections.abc import Sequence
from typing import Any

from mmengine.optim.scheduler import _ParamScheduler
from mmpretrain.registry import PARAM_SCHEDULERS

from ..errors import UsageError

_LONGEST_WARMUP = 0.3


@PARAM_SCHEDULERS.register_module()
class StretchedLR(_ParamScheduler):
    """A schedule that stretches with ``max_epochs`` or ``max_iters``, on resume too.

    Args:
        end: the length of the run, which the runner fills in.
        warmup: the fraction of the run over which the rate rises linearly from ``warmup_from`` times its base.
        min_warmup_steps: a run too short to warm up for this long starts lower in proportion, and warms up
            for this many steps all the same, or for 30% of its length.
        cosine: fall to 0 along half a cosine.
        milestones: the fractions of the run at which the rate is multiplied by ``gamma``.
        by_epoch: configs must say ``False`` to move every step, as the runner reads it from them.

    Example:
        ``param_scheduler = dict(type='StretchedLR', by_epoch=False, milestones=[0.8, 0.9], gamma=0.01)``
    """

    def __init__(
        self,
        optimizer: Any,
        end: int,
        warmup: float = 0.0,
        warmup_from: float = 0.1,
        min_warmup_steps: int = 0,
        cosine: bool = False,
        milestones: Sequence[float] = (),
        gamma: float = 0.1,
        by_epoch: bool = True,
    ) -> None:
        if not all(0 <= fraction <= 1 for fraction in (warmup, *milestones)):
            raise UsageError("StretchedLR's warmup and milestones are fractions of the run, from 0 to 1")
        if warmup * end < min_warmup_steps:
            warmup_from *= warmup * end / min_warmup_steps
            warmup = max(warmup, min(min_warmup_steps / end, _LONGEST_WARMUP))
        self.warmup, self.warmup_from, self.cosine = warmup, warmup_from, cosine
        self.milestones, self.gamma = list(milestones), gamma
        super().__init__(optimizer, param_name='lr', end=end, by_epoch=by_epoch)

    def _get_value(self) -> list[float]:
        done = min(self.last_step / self.end, 1)
        factor = self.gamma ** sum(done >= milestone for milestone in self.milestones)
        if self.cosine:
            factor *= (1 + math.cos(math.pi * done)) / 2
        if done < self.warmup:
            factor *= self.warmup_from + (1 - self.warmup_from) * done / self.warmup
        return [base * factor for base in self.base_values]

    def seek(self, step: int) -> None:
        self.last_step = self._global_step = step
        self._last_value = self._get_value()
        for group, value in zip(self.optimizer.param_groups, self._last_value):
            group['lr'] = value

    def load_state_dict(self, state_dict: dict) -> None:
        """Take the position alone. The shape and length are this config's."""
        self.seek(state_dict['_global_step'])
