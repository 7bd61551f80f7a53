"""Long-tailed recognition for mmpretrain. Importing the package registers its components."""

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
    'models',
]
