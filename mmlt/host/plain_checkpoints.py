"""Keep checkpoints to tensors and builtins, so that a bare ``torch.load`` reads them.

Can go when mmengine stops pickling ``HistoryBuffer`` and numpy values.
"""

from collections import Counter
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.logging import HistoryBuffer
from mmengine.runner import Runner


def _plain(value: Any) -> Any:
    if isinstance(value, HistoryBuffer):
        values, counts = value.data
        return torch.tensor(values, dtype=torch.float32), torch.tensor(counts, dtype=torch.int64)  # MPS has no float64
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict) and not isinstance(value, Counter):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return value


def _make_plain(checkpoint: dict) -> None:
    for key in checkpoint.keys() & {'meta', 'message_hub', 'optimizer', 'param_schedulers'}:
        checkpoint[key] = _plain(checkpoint[key])


def _restore_histories(checkpoint: dict) -> None:
    scalars = checkpoint.get('message_hub', {}).get('log_scalars', {})
    for key, history in scalars.items():
        if isinstance(history, tuple):
            scalars[key] = HistoryBuffer(*(column.tolist() for column in history))


class PlainCheckpointHook(Hook):
    priority = 'HIGHEST'

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        _make_plain(checkpoint)

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        _restore_histories(checkpoint)
