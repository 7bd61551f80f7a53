"""Let nothing be chosen on validation images that are the test images."""

from typing import Any

import numpy as np
from mmengine.hooks import CheckpointHook, EarlyStoppingHook, Hook
from mmengine.runner import Runner

from ...datasets.digests import digests_of
from ...datasets.wrappers import lists_its_images, locate
from ...errors import UsageError
from ...host.loops import validates
from ..parts import hooks_of, test_set_of

# Real splits share a stray copy or two, which decides nothing.
_HARMLESS_SHARE = 0.01


class ValidationGuardHook(Hook):
    """It looks at the hooks and schedulers as built, so it does not matter where they were set."""

    priority = 'HIGHEST'

    def before_train(self, runner: Runner) -> None:
        savers = [hook for hook in hooks_of(runner, CheckpointHook) if hook.save_best]
        schedulers = runner.param_schedulers if isinstance(runner.param_schedulers, list) else []
        tuners = [*hooks_of(runner, EarlyStoppingHook), *(s for s in schedulers if getattr(s, 'need_val_args', False))]
        if not ((savers or tuners) and validates(runner) and (shared := _shared_with_test(runner))):
            return
        cause = f'{shared:,} of the {len(runner.val_dataloader.dataset):,} validation images are test images'
        if tuners:
            raise UsageError(
                f'{type(tuners[0]).__name__} would tune on the test images: {cause}. Give the data a val and a test '
                'split of different images.'
            )
        runner.logger.warning(f'save_best is off, because {cause}')
        for hook in savers:
            hook.save_best = None


def _shared_with_test(runner: Runner) -> int:
    validation, cfg = runner.val_dataloader.dataset, runner.cfg
    if not cfg.get('test_dataloader') or not lists_its_images(validation):
        return 0
    if cfg.test_dataloader.dataset == cfg.val_dataloader.dataset:
        # With the host's data sets, this is its way to say that there is no test split.
        return len(validation) if _is_ours(validation) else 0
    if (test := test_set_of(runner)) is None:
        return 0
    shared = int(np.isin(digests_of(validation), digests_of(test)).sum())
    return shared if shared > _HARMLESS_SHARE * min(len(validation), len(test)) else 0


def _is_ours(dataset: Any) -> bool:
    return type(locate(dataset)[0][0]).__module__.startswith('mmlt.')
