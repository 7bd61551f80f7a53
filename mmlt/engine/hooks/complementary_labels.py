"""Open-Sampling's hook."""

from typing import Any

import torch
from mmengine.config import Config
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS, MODELS

from ...datasets import OpenSamplingDataset
from ...datasets.configs import is_kind
from ...datasets.pool_checks import check_pool
from ...datasets.splits import held_out_of
from ...datasets.wrappers import as_mixed
from ...errors import UsageError
from ...host.loops import is_only_evaluating, is_resuming, is_simulated, validates
from ...models import OpenSamplingLoss
from ...record import RunRecord
from ..parts import accumulated_batches, bare_model, epoch_loader, heads_of, modules_of, test_set_of
from .long_tail import LongTailHook

_NO_DATASET = (
    'Open-Sampling needs OpenSamplingDataset as the outermost training set. Add this line to the config: '
    "_base_.train_dataloader.dataset = dict(type='OpenSamplingDataset', "
    "dataset=_base_.train_dataloader.dataset, open_set='data/open-set')"
)
_NO_LOSS = (
    'Open-Sampling needs OpenSamplingLoss. Add this line to the config: '
    "_base_.model.head.loss = dict(type='OpenSamplingLoss', loss=_base_.model.head.get('loss'))"
)


@HOOKS.register_module()
class ComplementaryLabelHook(LongTailHook):
    """Give ``OpenSamplingDataset`` new images and labels each epoch, and log the two loss terms apart.

    It does ``LongTailHook``'s work too; having both is harmless.
    """

    def before_run(self, runner: Runner) -> None:
        super().before_run(runner)
        if is_only_evaluating(runner) or is_simulated(runner):
            return
        dataset, losses = as_mixed(runner.train_dataloader.dataset), modules_of(runner, OpenSamplingLoss)
        if not (isinstance(dataset, OpenSamplingDataset) and losses):
            raise UsageError('\n'.join([_NO_DATASET] * (dataset is None) + [_NO_LOSS] * (not losses)))
        self._loss = losses[0]
        self._loss.labels, dataset.labels.is_shared = dataset.labels, True
        dataset.labels.is_corrected_later = any(getattr(head, 'corrects_at_test', False) for head in heads_of(runner))
        epoch_loader(runner)
        scored = [runner.val_dataloader.dataset] if validates(runner) else []
        # Images that we held out serve as both, and only the loader's follow a resumed checkpoint.
        if not (scored and len(held_out_of(scored[0]))):
            scored.append(test_set_of(runner))
        check_pool(dataset.outside.pool, scored)

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if is_resuming(runner) and not is_only_evaluating(runner) and RunRecord.of(checkpoint).prior_left is None:
            self._loss.labels.is_corrected_later = False  # a run that began with Γ ends with it

    def before_train(self, runner: Runner) -> None:
        if not is_simulated(runner):
            dataset: Any = as_mixed(runner.train_dataloader.dataset)
            dataset.first_epoch = int(dataset.start * runner.max_iters / len(runner.train_dataloader) + 1e-9)

    def before_train_epoch(self, runner: Runner) -> None:
        if not is_simulated(runner):
            runner.train_dataloader.sampler.set_epoch(runner.epoch)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        if is_simulated(runner):
            return
        self._loss.steps = runner.iter // accumulated_batches(runner)
        # One-hot targets are 2C wide for this step only: validation needs them C wide.
        preprocessor = bare_model(runner).data_preprocessor
        self._one_hot_width = getattr(preprocessor, 'num_classes', None)
        preprocessor.num_classes = 2 * len(self._loss.labels.distribution)
        if runner.world_size > 1 and not getattr(preprocessor, 'to_onehot', True):
            self._loss.expect(torch.cat([sample.gt_label for sample in data_batch['data_samples']]))

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if not is_simulated(runner):
            bare_model(runner).data_preprocessor.num_classes = self._one_hot_width
            outputs.update(self._loss.terms)


def add_pool_parts(cfg: Config) -> None:
    """Give a config that takes no pool the three parts, at their defaults."""
    head = (cfg.get('model') or {}).get('head')
    if not (head and cfg.get('train_dataloader')):
        raise UsageError('--open-set needs a config with model.head and train_dataloader')
    cfg.train_dataloader.dataset = dict(type='OpenSamplingDataset', dataset=cfg.train_dataloader.dataset)
    if not is_kind(head.get('loss') or {}, OpenSamplingLoss, registry=MODELS):
        head['loss'] = dict(type='OpenSamplingLoss', loss=head.get('loss'))
    if not any(is_kind(hook, ComplementaryLabelHook, registry=HOOKS) for hook in cfg.get('custom_hooks') or ()):
        cfg.custom_hooks = [*(cfg.get('custom_hooks') or ()), dict(type='ComplementaryLabelHook')]
