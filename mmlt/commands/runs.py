"""Open the runs that a command names."""

import sys
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.dist import is_main_process

from ..analysis.earlier_formats import progress_of
from ..analysis.model import Model
from ..analysis.run import Run
from ..host.safe_loading import peek
from ..text import printable
from .overrides import import_mmlt, use_data


def say(text: str) -> None:
    """A note beside a command's output."""
    if is_main_process():
        print(printable(text), file=sys.stderr, flush=True)


def name_checkpoint(path: str) -> None:
    progress = progress_of(peek(path))
    if progress is None or progress >= 1:
        say(f'Using {path}')
    else:
        say(f'Using {path}, which is unfinished: {int(100 * progress)}% of its schedule')


def open_model(config: Path, checkpoint: str, data: dict[str, Any] | None = None) -> Model:
    cfg = Config.fromfile(config)
    import_mmlt(cfg)
    name_checkpoint(checkpoint)
    use_data(cfg, data or {}, checkpoint)
    return Model(cfg, checkpoint)


def open_run(config: Path, checkpoint: str, data: dict[str, Any] | None = None) -> Run:
    return Run(open_model(config, checkpoint, data))
