"""What mmengine's runner and loops keep private. Each function can go when the host offers it."""

from typing import Any

from mmengine.dataset import InfiniteSampler
from mmengine.logging import MessageHub
from mmengine.runner import BaseLoop, IterBasedTrainLoop, Runner


def is_training() -> bool:
    """Whether a runner's training loop is under way in this process."""
    return MessageHub.get_current_instance().get_info('loop_stage') == 'train'


def is_only_evaluating(runner: Runner) -> bool:
    return not isinstance(runner._train_loop, BaseLoop)


def is_simulated(runner: Runner) -> bool:
    """``vis_scheduler.py`` runs a config's hooks with a list of numbers for a loader, and a stand-in for the model."""
    return isinstance(runner._train_dataloader, list)


def is_resuming(runner: Runner) -> bool:
    return bool(runner._resume)


def loaded_from(runner: Runner) -> str | None:
    return None if runner._load_from is None else str(runner._load_from)


def validates(runner: Runner) -> bool:
    return runner._val_loop is not None


def unsliced(dataset: Any) -> Any:
    """Undo the wrapper that ``num_batch_per_epoch`` adds."""
    return getattr(dataset, '__dict__', {}).get('_dataset', dataset)


def replace_loader(loop: Any, loader: Any) -> None:
    """Change the loader of a loop that is already built."""
    old, loop.dataloader = loop.dataloader, loader
    old._iterator = None  # ends persistent workers
    if isinstance(loop, IterBasedTrainLoop):
        loop.dataloader_iterator = type(loop.dataloader_iterator)(loader)
        sampler = getattr(old.batch_sampler, 'sampler', old.sampler)
        if isinstance(sampler, InfiniteSampler):  # the old iterator has already prefetched from its stream
            sampler.indices = sampler._indices_of_rank()
