"""Out-of-distribution detection beside the usual test."""

from typing import Any

import numpy as np
import torch
from mmengine.dist import broadcast_object_list, collect_results, is_main_process
from mmengine.hooks import Hook
from mmengine.model import BaseTTAModel
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS

from ...datasets.outside_images import OutsideImages
from ...errors import UsageError
from ...evaluation.ood import detection_scores, familiarity
from ..parts import bare_model, modules_of


@HOOKS.register_module()
class OODHook(Hook):
    """Add ``ood/{msp,energy}_{auroc,aupr,fpr95}`` to the test metrics. ``mmlt test --ood PATH`` adds this hook.

    It is a hook because a metric sees only probabilities, and the energy score needs logits.

    Args:
        outside: the second, unlabelled test set: a folder of images, a ``.npy`` file or a data set config.
    """

    priority = 'HIGHEST'  # before the metrics are logged, and before EMAHook takes its weights back

    def __init__(self, outside: Any) -> None:
        self._source = outside
        self._scores: list[list[float]] = []

    def before_test(self, runner: Runner) -> None:
        model = bare_model(runner)
        if modules_of(runner, BaseTTAModel):
            raise UsageError('Out-of-distribution scores need one set of logits an image. Leave out --tta.')
        self._outside = OutsideImages(self._source, like=runner.test_dataloader.dataset)
        self._listener = model.head.register_forward_hook(
            lambda head, inputs, logits: self._scores.extend(familiarity(logits).tolist())
        )

    def after_test_epoch(self, runner: Runner, metrics: dict) -> None:
        inside = self._collect(len(runner.test_dataloader.dataset))
        loader = runner.build_dataloader(
            dict(
                dataset=self._outside,
                sampler=dict(type='DefaultSampler', shuffle=False),
                batch_size=runner.test_dataloader.batch_size,
                num_workers=runner.test_dataloader.num_workers,
                collate_fn=dict(type='default_collate'),
            )
        )
        with torch.no_grad():
            for batch in loader:
                runner.model.test_step(batch)
        self._listener.remove()
        outside = self._collect(len(self._outside))
        results = [detection_scores(inside, outside) if is_main_process() else {}]
        broadcast_object_list(results)
        metrics.update(results[0])

    def _collect(self, size: int) -> np.ndarray:
        scores, self._scores = self._scores, []
        return np.array(collect_results(scores, size, 'cpu'))
