"""Write a rebalanced model as a work folder of its own."""

import copy
import time
import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ..datasets.digests import digests_of
from ..datasets.splits import held_out_of
from ..engine.checkpoint_files import replacing
from ..engine.work_folder import WorkFolder
from ..errors import UsageError
from ..host.config_text import EscapingConfig
from ..record import FORMAT_VERSION
from .linear_view import Linear
from .run import Run

CONFIG, CHECKPOINT = 'rebalanced.py', 'rebalanced.pth'


def check_destination(folder: Path, sources: tuple[Path | str, ...]) -> None:
    """Only an empty folder, or the output of an earlier rebalance of another run, may be written."""
    others = [path for pattern in ('*.py', '*.pth') for path in folder.glob(pattern) if path.stem != 'rebalanced']
    if others or folder.resolve() in [Path(source).resolve().parent for source in sources]:
        raise UsageError(f'{folder} already holds a run. Name a new folder with --work-dir.')


def bare_checkpoint(run: Run, **facts: object) -> dict:
    """The weights and the record, and nothing of the machine that trained them."""
    checkpoint = {
        'state_dict': {key: value.cpu().contiguous() for key, value in run.model.network.state_dict().items()}
    }
    record = replace(run.record, classes=run.classes, started_from=None, **facts)  # type: ignore[arg-type]
    if record.version < FORMAT_VERSION and len(held_out := held_out_of(run.dataset('test'))):
        record = replace(record, held_out=held_out, trained=np.unique(digests_of(run.dataset('train'))))
    record.write(checkpoint)
    return checkpoint


def write_run(run: Run, head: Linear, prior_left: np.ndarray | None, path: Path) -> Path | None:
    """Gives the folder to which an earlier output was moved, if there was one."""
    cfg, run_id = EscapingConfig.of(copy.deepcopy(run.cfg)), uuid.uuid4().hex
    checkpoint = bare_checkpoint(run, run_id=run_id, prior_left=prior_left, saved_at=time.time())
    state, layer = checkpoint['state_dict'], run.view.layer
    if layer is None:
        state = {f'head.{key}' if key.startswith('head.') else key: value for key, value in state.items()}
        wrapper = dict(
            type='RebalancedHead', head=cfg.model.head, shape=tuple(head.weight.shape), slices=run.view.slices
        )
        cfg.model, layer = {**cfg.model, 'head': wrapper}, 'head'
    weights = {f'{layer}.{name}': value.clone().contiguous() for name, value in head._asdict().items()}
    checkpoint['state_dict'] = {**state, **weights}

    path.mkdir(parents=True, exist_ok=True)
    folder, file = WorkFolder(path), path.absolute() / CHECKPOINT
    cfg.update(work_dir=str(path), load_from=str(file), resume=False, launcher='none')
    with folder.locked():
        aside = folder.set_aside()
        with replacing(file) as partial, partial.open('wb') as stream:
            torch.save(checkpoint, stream)
        cfg.dump(path / CONFIG)
        folder.point_to(file)
        folder.mark(run_id, CONFIG)
    return aside
