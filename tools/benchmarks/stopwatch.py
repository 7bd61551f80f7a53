"""Times a loop from the end of its first steps, and prints the result for ``whole_runs.py``."""

import json
import math
import time
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

MARK = 'stopwatch: '


@HOOKS.register_module()
class Stopwatch(Hook):
    def __init__(self, warm_up_steps: int = 3, seconds: float = math.inf) -> None:
        self._warm_up_steps, self._seconds = warm_up_steps, seconds
        self._steps = self._images = 0

    def _now(self) -> float:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return time.time()

    def step(self, images: int) -> None:
        self._steps += 1
        self._images += images
        if self._steps == 1:
            self._first_step = self._now()
        if self._steps == self._warm_up_steps:
            self._start, self._images = self._now(), 0
        elif self._steps > self._warm_up_steps and time.time() - self._start > self._seconds:
            self.stop()
            raise SystemExit

    def stop(self, *runner: Any) -> None:
        rate = self._images / (self._now() - self._start)
        print(MARK + json.dumps({'rate': rate, 'first_step': self._first_step}), flush=True)

    def before_train(self, runner: Any) -> None:
        if runner.max_epochs > 1:  # a compiler starts again for the epoch's smaller last batch
            self._warm_up_steps += len(runner.train_dataloader)

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self.step(len(data_batch['inputs']))

    after_test_iter = after_train_iter
    after_train = after_test = stop
