"""Open the runs that a command names."""

import io
from contextlib import redirect_stderr, suppress
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..analysis.earlier_formats import progress_of
from ..analysis.model import Model, find_run
from ..analysis.run import Run
from ..analysis.unknown import unknown_rule
from ..host.safe_loading import peek
from ..progress import say
from .overrides import import_mmlt, use_data


def name_checkpoint(path: str) -> None:
    progress = progress_of(peek(path))
    if progress is None or progress >= 1:
        say(f'Using {path}')
    else:
        say(f'Using {path}, which is unfinished: {int(100 * progress)}% of its schedule')


def open_model(config: Path, checkpoint: str, data: dict[str, Any] | None = None, speed: dict | None = None) -> Model:
    cfg = Config.fromfile(config)
    cfg.merge_from_dict({'speed': speed} if speed else {})
    import_mmlt(cfg)
    name_checkpoint(checkpoint)
    use_data(cfg, data or {}, checkpoint)
    return Model(cfg, checkpoint)


def open_run(config: Path, checkpoint: str, data: dict[str, Any] | None = None) -> Run:
    return Run(open_model(config, checkpoint, data))


def prepare_for_use(folder: str | Path) -> None:
    """Set the rule for unknown images while the data is at hand. Where that fails, ``predict`` will say why."""
    # The host trains models that we cannot open, and their runs must still end well. The data is described already.
    with suppress(Exception), redirect_stderr(io.StringIO()):
        config, checkpoint = find_run(folder)
        unknown_rule(Run(Model(Config.fromfile(config), checkpoint)))
