"""Read the losses back from the device only when they are logged."""

import math
from typing import Any

import torch
from mmengine.hooks import LoggerHook, RuntimeInfoHook
from mmengine.runner import Runner

from ...errors import UsageError


class LossLogHook(RuntimeInfoHook):
    """The host's ``RuntimeInfoHook`` without its wait on the device in each step. It stops a run that diverges."""

    def __init__(self) -> None:
        self._unread: list[tuple[int, str, torch.Tensor]] = []

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        self._intervals = [hook.interval for hook in runner.hooks if isinstance(hook, LoggerHook)] or [50]

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self._unread += [
            (runner.iter + 1, key, torch.as_tensor(value).detach()) for key, value in (outputs or {}).items()
        ]
        if (
            any(self.every_n_inner_iters(batch_idx, interval) for interval in self._intervals)
            or self.end_of_epoch(runner.train_dataloader, batch_idx)
            or self.is_last_train_iter(runner)
        ):
            self.flush(runner)

    def flush(self, runner: Runner) -> None:
        unread, self._unread = self._unread, []
        for step, key, tensor in unread:
            value = tensor.item()
            if key == 'loss' and not math.isfinite(value):
                raise UsageError(
                    f'The loss became {value} at step {step}; the checkpoints are from before that. '
                    'Lower the learning rate, or add clip_grad to optim_wrapper.'
                )
            runner.message_hub.update_scalar(f'train/{key}', value)
