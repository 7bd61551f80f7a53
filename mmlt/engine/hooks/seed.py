"""Give the training loader the run's seed, which is known only after a resume."""

from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...datasets.loader import EpochLoader, index_sampler
from ..parts import shared_seed


class SeedHook(Hook):
    priority = 'LOWEST'  # after any hook that replaces the loader

    def before_train(self, runner: Runner) -> None:
        loader, seed = runner.train_dataloader, shared_seed(runner)
        if isinstance(loader, EpochLoader):
            loader.sampler.seed = seed
        # With seed=None the host restores its own seed, but leaves the sampler a fresh one.
        sampler = index_sampler(loader)
        if runner.iter > 0 and runner.cfg.get('randomness', {}).get('seed') is None and hasattr(sampler, 'seed'):
            sampler.seed = seed
