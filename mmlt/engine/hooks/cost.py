"""What a run cost, kept in its checkpoints: ``meta['mmlt_cost'] = {'seconds': ..., 'hardware': ...}``."""

import os
import time

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...host.loops import is_resuming

_THEN = ' then '


class CostHook(Hook):
    """Counts from the making of the runner, and goes on counting after a resume, on other hardware too."""

    def __init__(self, started: float) -> None:
        self._started = started
        self._earlier: dict = {}

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if is_resuming(runner):
            self._earlier = read_cost(checkpoint)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        device = torch.cuda.get_device_name() if torch.cuda.is_available() else f'{os.cpu_count()}-core CPU'
        hardware = device if runner.world_size == 1 else f'{device}, {runner.world_size} ranks'
        earlier = self._earlier.get('hardware', hardware)
        checkpoint['meta']['mmlt_cost'] = {
            'seconds': self._earlier.get('seconds', 0.0) + time.monotonic() - self._started,
            'hardware': earlier if earlier.split(_THEN)[-1] == hardware else earlier + _THEN + hardware,
        }


def read_cost(checkpoint: dict) -> dict:
    return checkpoint.get('meta', {}).get('mmlt_cost', {})
