"""Load mmengine's checkpoints without running code from them.

Upstream cannot read its own files on torch 2.6 or later. The fork reads them by allowing ``getattr`` and
then falling back to a full unpickle. Both execute ``meta['config']`` on resume. Can go when none does.
"""

import io
import pickle
import re
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import fileio
from mmengine.config import ConfigDict
from mmengine.dist import barrier, is_main_process
from mmengine.logging import HistoryBuffer
from mmengine.runner import CheckpointLoader

from ..errors import UsageError
from ..record import RunRecord


def _history_statistic(owner: Any, name: str) -> Callable:
    """Stands in for ``getattr``, which would reach any code at all."""
    if owner is not HistoryBuffer or name not in ('min', 'max', 'current', 'mean'):
        raise pickle.UnpicklingError(f'GLOBAL getattr({name!r})')
    return getattr(HistoryBuffer, name)


def _harmless_globals() -> list[Any]:
    numpy_helpers = {'_reconstruct': np.empty(0).__reduce__()[0], 'scalar': np.float64().__reduce__()[0]}
    return [
        HistoryBuffer,
        ConfigDict,
        slice,
        np.ndarray,
        np.dtype,
        *{type(np.dtype(code)) for code in '?bhilqBHILQefdSU'},
        *[(_history_statistic, f'{module}.getattr') for module in ('builtins', '__builtin__')],
        *[
            (helper, f'numpy.{core}.multiarray.{name}')
            for name, helper in numpy_helpers.items()
            for core in ('core', '_core')
        ],
    ]


def _load(read: Callable, source: str, map_location: Any) -> Any:
    try:
        with torch.serialization.safe_globals(_harmless_globals()):
            checkpoint = read(source, map_location=map_location, weights_only=True)
    except (pickle.UnpicklingError, EOFError, RuntimeError, OSError, IndexError, KeyError) as error:
        if culprit := re.search(r'GLOBAL (\S+)', str(error)):
            raise UsageError(
                f'{source} holds {culprit[1]}, which could run code, so it was not loaded. If you trust the '
                "file, read it with torch.load(path, weights_only=False) and save its 'state_dict' alone."
            ) from error
        reason = str(error).partition('\n')[0][:120]
        raise UsageError(
            f'{source} cannot be read as a checkpoint ({type(error).__name__}: {reason}). Name a whole .pth file.'
        ) from error
    meta = checkpoint.get('meta') if isinstance(checkpoint, dict) else None
    if isinstance(meta, dict) and 'config' in meta:
        meta.setdefault('cfg', meta.pop('config'))
    return checkpoint


def _load_from_store(address: str, **options: Any) -> Any:
    return torch.load(io.BytesIO(fileio.get(address)), **options)


def load_from_disk(filename: str, map_location: Any = 'cpu') -> Any:
    if '://' in filename:
        return _load(_load_from_store, filename, map_location)
    path = Path(filename).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f'There is no checkpoint at {path}')
    return _load(torch.load, str(path), map_location)


def peek(source: str | Path) -> Any:
    """A checkpoint whose tensors stay on disk until they are used, so that its ``meta`` is quick to reach."""
    if zipfile.is_zipfile(source):
        return _load(partial(torch.load, mmap=True), str(source), 'cpu')
    return CheckpointLoader.load_checkpoint(str(source), 'cpu')


def read_record(source: str | Path) -> RunRecord:
    return RunRecord.of(peek(source))


def load_from_web(filename: str, map_location: Any = 'cpu') -> Any:
    if not is_main_process():
        barrier()  # rank 0 fills the cache first
    checkpoint = _load(torch.hub.load_state_dict_from_url, filename, map_location)
    if is_main_process():
        barrier()
    return checkpoint


def register() -> None:
    CheckpointLoader.register_scheme(['', r'(\S+\:)?s3://', r'(\S+\:)?petrel://'], load_from_disk, force=True)
    CheckpointLoader.register_scheme(('http://', 'https://'), load_from_web, force=True)
