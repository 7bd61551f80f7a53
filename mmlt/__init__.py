"""Long-tailed recognition for mmpretrain. Importing the package registers its components."""

from os import PathLike, fspath
from typing import TYPE_CHECKING

from .host.installed import require_host

require_host()

from . import datasets, engine, evaluation, models  # noqa: E402
from .host import safe_loading  # noqa: E402
from .prior import Prior  # noqa: E402
from .protocols import (  # noqa: E402
    DescribesItself,
    LeavesPrior,
    LinearHead,
    LinearMap,
    PriorUser,
    SetsClassShares,
    StepsWithOptimizer,
)
from .shipped import config_path  # noqa: E402

safe_loading.register()

if TYPE_CHECKING:
    from .analysis.predictor import Predictor


def load(run: str | PathLike, checkpoint: str | PathLike | None = None) -> 'Predictor':
    """Open a work folder, or a config with its checkpoint, to label images: ``mmlt.load(RUN).predict(paths)``."""
    from .analysis.model import find_run
    from .analysis.predictor import Predictor
    from .commands.runs import open_run

    return Predictor(open_run(*find_run(fspath(run), None if checkpoint is None else fspath(checkpoint))))


__all__ = [
    'DescribesItself',
    'LeavesPrior',
    'LinearHead',
    'LinearMap',
    'Prior',
    'PriorUser',
    'SetsClassShares',
    'StepsWithOptimizer',
    'config_path',
    'datasets',
    'engine',
    'evaluation',
    'load',
    'models',
]
