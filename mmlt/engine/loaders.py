"""Change the loader of a training loop that is already built."""

from typing import Any

from mmengine.dataset import InfiniteSampler
from mmengine.runner import IterBasedTrainLoop

from ..datasets.loader import EpochLoader, index_sampler


def replace_loader(loop: Any, loader: EpochLoader) -> None:
    loop.dataloader._iterator = None  # ends persistent workers
    loop.dataloader = loader
    if isinstance(loop, IterBasedTrainLoop):
        loop.dataloader_iterator = type(loop.dataloader_iterator)(loader)
        sampler = index_sampler(loader)
        if isinstance(sampler, InfiniteSampler):  # the old iterator has already prefetched from its stream
            sampler.indices = sampler._indices_of_rank()
