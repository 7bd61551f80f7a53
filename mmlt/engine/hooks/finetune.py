"""Start a pretrained model's head from class means, and spare a frozen backbone all passes but one."""

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS
from mmpretrain.structures import DataSample
from torch import Tensor

from ...datasets.labels import labels_of
from ...datasets.loader import Request
from ...datasets.wrappers import ImageInfos, as_mixed, closed_set
from ...errors import UsageError
from ...models import FinetuneClassifier
from ...models.heads.normalised import NormalisedHead, normalise
from ..features import features_on_all_ranks
from ..parts import bare_model, epoch_loader


class _FeatureReader:
    needs_workers = False

    def __init__(self, features: Tensor, labels: Tensor, device: torch.device) -> None:
        self._features, self._labels, self._device = features, labels, device

    def __getitem__(self, request: Request) -> dict:
        features, labels = self._features[request.rows].to(self._device), self._labels[request.rows, None]
        samples = [DataSample(features=row, gt_label=label) for row, label in zip(features, labels)]
        return {'inputs': torch.zeros(len(samples), 3, 1, 1), 'data_samples': samples}

    def finish(self, batch: dict) -> dict:
        return batch


@HOOKS.register_module()
class FinetuneHook(Hook):
    """Goes with ``FinetuneClassifier``. Mixup and Open-Sampling need images, so with them nothing is stored."""

    priority = 'LOW'  # after the checks of the other hooks, as this takes a while

    def before_train(self, runner: Runner) -> None:
        model = bare_model(runner)
        if not isinstance(model, FinetuneClassifier):
            raise UsageError("FinetuneHook needs model = dict(type='FinetuneClassifier')")
        loader = runner.train_dataloader
        stores = not (model.tune_backbone or model.data_preprocessor.batch_augments or as_mixed(loader.dataset))
        fresh = runner.iter == 0 and not runner.cfg.get('load_from') and isinstance(model.head, NormalisedHead)
        if not (stores or fresh):
            return
        dataset = closed_set(loader.dataset)
        features = features_on_all_ranks(model, ImageInfos(dataset), runner.cfg, 'training')
        labels = torch.from_numpy(labels_of(dataset))
        if fresh:
            sums = torch.zeros(model.head.weight.shape).index_add_(0, labels, normalise(features))
            model.head.weight.data.copy_(normalise(sums))
        if stores:
            reader = _FeatureReader(features, labels, model.data_preprocessor.device)
            epoch_loader(runner).read_with(lambda: reader)
