"""Find the parts of a run."""

from typing import Any

from mmengine.dist import broadcast_object_list
from mmengine.hooks import Hook
from mmengine.model import BaseTTAModel, is_model_wrapper
from mmengine.runner import Runner
from mmpretrain.registry import DATASETS

from ..datasets.loader import EpochLoader
from ..errors import UsageError
from ..host.loops import replace_loader


def bare_model(runner: Runner) -> Any:
    model = runner.model
    while is_model_wrapper(model) or isinstance(model, BaseTTAModel):
        model = model.module
    return model


def modules_of[T](runner: Runner, kind: type[T]) -> list[T]:
    return [module for module in runner.model.modules() if isinstance(module, kind)]


def heads_of(runner: Runner) -> list[Any]:
    return [module for module in runner.model.modules() if hasattr(module, 'loss_module')]


def epoch_loader(runner: Runner) -> EpochLoader:
    """The training loader, which becomes an ``EpochLoader`` if it is the host's."""
    if not isinstance(runner.train_dataloader, EpochLoader):
        replace_loader(runner.train_loop, EpochLoader(runner.train_dataloader, runner.seed))
    return runner.train_dataloader


def accumulated_batches(runner: Runner) -> int:
    return (runner.cfg.get('optim_wrapper') or {}).get('accumulative_counts', 1)


def shared_seed(runner: Runner) -> int:
    """Ranks share out one order, even with ``diff_rank_seed``."""
    seed = [runner.seed]
    broadcast_object_list(seed)
    return seed[0]


def test_set_of(runner: Runner) -> Any:
    """Built anew, or None: training does not need the test images to be there."""
    try:
        return DATASETS.build(runner.cfg.test_dataloader.dataset) if runner.cfg.get('test_dataloader') else None
    except (OSError, UsageError):
        return None


def hooks_of[T](runner: Runner, kind: type[T]) -> list[T]:
    return [hook for hook in runner.hooks if isinstance(hook, kind)]


def the_hook[H: Hook](runner: Runner, kind: type[H]) -> H:
    """The run's one hook of this kind, which is added if it has none."""
    if not hooks_of(runner, kind):
        runner.register_hook(kind())
    return hooks_of(runner, kind)[0]
