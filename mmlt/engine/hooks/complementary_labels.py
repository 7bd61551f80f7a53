"""Open-Sampling's hook."""

from typing import Any

import torch
from mmengine.dist import broadcast_object_list
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS

from ...datasets.loader import EpochLoader
from ...datasets.open_sampling import as_open_sampling
from ...models import OpenSamplingLoss
from ...prior import Prior
from ..loaders import replace_loader
from ..parts import bare_model, modules_of
from .long_tail import LongTailHook


@HOOKS.register_module()
class ComplementaryLabelHook(LongTailHook):
    """Give ``OpenSamplingDataset`` new images and labels each epoch, and log the two loss terms apart.

    It does ``LongTailHook``'s work too; having both is harmless.
    """

    labels_open_set = True

    def before_train(self, runner: Runner) -> None:
        self._dataset: Any = as_open_sampling(runner.train_dataloader.dataset)
        self._losses = modules_of(runner, OpenSamplingLoss)
        super().before_train(runner)
        if not self._in_charge:
            return
        seed = [runner.seed]
        broadcast_object_list(seed)  # ranks share out one pool order, even with diff_rank_seed
        loop = runner.train_loop
        if not isinstance(loop.dataloader, EpochLoader):
            replace_loader(loop, EpochLoader(loop.dataloader, seed[0]))
        loop.dataloader.sampler.seed = seed[0]

    def hand_out(self, runner: Runner, prior: Prior) -> None:
        for loss in self._losses:
            loss.alpha, loss.hooked = self._dataset.alpha, True
        super().hand_out(runner, prior)
        self._dataset.label_distribution = self._losses[0].label_distribution

    def before_train_epoch(self, runner: Runner) -> None:
        super().before_train_epoch(runner)
        if self._in_charge:
            runner.train_dataloader.sampler.set_epoch(runner.epoch)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        super().before_train_iter(runner, batch_idx, data_batch)
        if self._in_charge:
            # One-hot targets are 2C wide for this step only: validation needs them C wide.
            preprocessor = bare_model(runner).data_preprocessor
            self._one_hot_width = getattr(preprocessor, 'num_classes', None)
            preprocessor.num_classes = 2 * len(self._dataset.label_distribution)
            if runner.world_size > 1 and not getattr(preprocessor, 'to_onehot', True):
                self._losses[0].expect(torch.cat([sample.gt_label for sample in data_batch['data_samples']]))

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        super().after_train_iter(runner, batch_idx, data_batch, outputs)
        if self._in_charge:
            bare_model(runner).data_preprocessor.num_classes = self._one_hot_width
            outputs.update(self._losses[0].terms)
