"""Make a run the same whether or not it was resumed, and on whichever rank it is validated."""

from typing import Any

import torch
from mmengine.dist import broadcast
from mmengine.hooks import Hook
from mmengine.runner import IterBasedTrainLoop, Runner

from ...datasets.loader import derive_seed, seed_globally


class RepeatableHook(Hook):
    priority = 'BELOW_NORMAL'  # after EMAHook has swapped its buffers in

    def before_train_epoch(self, runner: Runner) -> None:
        _reseed(runner)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        # This loop can validate or resume at any step, and a loader without workers seeds this process.
        if isinstance(runner.train_loop, IterBasedTrainLoop):
            _reseed(runner)

    def before_val_epoch(self, runner: Runner) -> None:
        # Each rank has its own BatchNorm statistics, and rank 0's are the ones saved.
        if runner.world_size > 1:
            for buffer in runner.model.buffers():
                broadcast(buffer)


def _reseed(runner: Runner) -> None:
    seed = derive_seed(runner.seed, runner.iter, runner.rank)
    seed_globally(seed)
    torch.cuda.manual_seed(seed)
