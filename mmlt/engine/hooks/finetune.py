"""Start or fit a pretrained model's head, and hand the host's loops features in place of images."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.dist import broadcast
from mmengine.hooks import Hook
from mmengine.model import BaseTTAModel
from mmengine.runner import IterBasedTrainLoop, Runner
from mmpretrain.engine import VisualizationHook
from mmpretrain.registry import HOOKS
from mmpretrain.structures import DataSample
from torch import Tensor
from torch.utils.data import Subset

from ...datasets.labels import labels_of
from ...datasets.loader import EpochLoader, Request
from ...datasets.pools import PoolInfos
from ...datasets.wrappers import ImageInfos, as_mixed, closed_set, lists_its_images, locate
from ...errors import UsageError
from ...host.loops import is_only_evaluating, is_resuming, is_simulated, loaded_from
from ...models import FinetuneClassifier, TimmFeatures
from ...models.heads.fit import Outside, fit_head
from ...models.heads.normalised import NormalisedHead, normalise
from ..features import fixed_features, head_inputs, is_plain, on_all_ranks, test_settings
from ..parts import bare_model, epoch_loader, hooks_of, modules_of, shared_seed


class _FeatureReader:
    """``features`` has a row for each distinct image of the data set, and then for each of the pool's in ``used``."""

    needs_workers = False

    def __init__(
        self, dataset: Any, features: Tensor, device: torch.device, with_paths: bool, used: Sequence[int] = ()
    ) -> None:
        closed = np.unique(locate(dataset)[1], return_inverse=True)[1]
        outside = np.zeros(max(used, default=-1) + 1, np.int64)
        outside[list(used)] = np.arange(len(features) - len(used), len(features))
        self._positions = np.concatenate([closed, outside])
        self._features, self._labels, self._device = features, labels_of(dataset), device
        self._images = ImageInfos(dataset) if with_paths else None

    def __getitem__(self, request: Request) -> dict:
        features = self._features[self._positions[request.rows]].to(self._device)
        labels = torch.from_numpy(self._labels[request.rows] if request.labels is None else request.labels)
        samples = [DataSample() for _ in features]
        for sample, row, vector, label in zip(samples, request.rows.tolist(), features, labels[:, None]):
            sample.set_field(vector, 'features')
            sample.set_field(label, 'gt_label')
            sample.set_field(row, 'sample_idx', field_type='metainfo')
            if self._images and (path := self._images[row].get('img_path')):
                sample.set_field(path, 'img_path', field_type='metainfo')
        return {'inputs': torch.zeros(len(samples), 3, 1, 1), 'data_samples': samples}

    def finish(self, batch: dict) -> dict:
        return batch


@HOOKS.register_module()
class FinetuneHook(Hook):
    """Goes with ``FinetuneClassifier``. A run that mixes images trains on the images."""

    priority = 'LOW'  # after the checks of the other hooks, as this takes a while

    def __init__(self) -> None:
        self._has_head = False
        self._served: list[Any] = []

    def before_run(self, runner: Runner) -> None:
        model = bare_model(runner)
        if is_simulated(runner):
            return
        if not isinstance(model, FinetuneClassifier):
            raise UsageError("FinetuneHook needs model = dict(type='FinetuneClassifier')")
        if loaded_from(runner) and isinstance(model.backbone, TimmFeatures):
            model.backbone.is_init = True  # no download, unless the checkpoint turns out to need it

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        model, stored = bare_model(runner), checkpoint.get('state_dict', checkpoint)
        shapes = {name.removeprefix('module.'): getattr(value, 'shape', None) for name, value in stored.items()}
        lacking = [name for name, value in model.state_dict().items() if shapes.get(name) != value.shape]
        self._has_head = not any(name.startswith('head.') for name in lacking)
        if not is_only_evaluating(runner) and any(name.startswith('backbone.network.') for name in lacking):
            model.backbone.init_weights()

    @torch.no_grad()
    def before_train(self, runner: Runner) -> None:
        if runner.iter >= runner.max_iters or is_simulated(runner):
            return
        model, loaded = bare_model(runner), runner.train_dataloader.dataset
        dataset, device = closed_set(loaded), model.data_preprocessor.device
        fits = model.fit_head and not (is_resuming(runner) and self._has_head)
        starts = isinstance(model.head, NormalisedHead) and not self._has_head
        serves = model.has_fixed_features and not model.data_preprocessor.batch_augments
        mixed, used, outside = as_mixed(loaded), [], None
        if fits or serves:
            features = every = _features(
                model, ImageInfos(dataset, distinct=True), *test_settings(runner.cfg), 'training'
            )
        if mixed is not None and serves:
            # Of a large pool, only the images that this run reaches. The iteration loop reads a pass ahead.
            passes = runner.max_iters / len(runner.train_dataloader) + isinstance(runner.train_loop, IterBasedTrainLoop)
            used = mixed.outside_rows(math.ceil(passes), shared_seed(runner)).tolist()
            pool = _features(model, Subset(PoolInfos(mixed.outside.pool), used), *test_settings(runner.cfg), "pool's")
            every = torch.cat([features, pool])
            outside = Outside(pool.to(device), torch.tensor(mixed.mean_target(), dtype=pool.dtype, device=device))
        if fits:
            _fit(runner, features.to(device), dataset, outside)
        elif starts:
            _start_from_class_means(runner, dataset, features if serves else None)
        if serves:
            reader = _FeatureReader(dataset, every, device, with_paths=False, used=used)
            epoch_loader(runner).read_with(lambda: reader)

    def before_val(self, runner: Runner) -> None:
        self._serve(runner, runner.val_dataloader, 'validation')

    def before_test(self, runner: Runner) -> None:
        self._serve(runner, runner.test_dataloader, 'test')

    def _serve(self, runner: Runner, loader: Any, name: str) -> None:
        model = bare_model(runner)
        needs_pixels = modules_of(runner, BaseTTAModel) or any(
            hook.enable for hook in hooks_of(runner, VisualizationHook)
        )
        if loader in self._served or needs_pixels or not (model.has_fixed_features and isinstance(loader, EpochLoader)):
            return
        leaf, *others = locate(loader.dataset)[0]
        if not others and lists_its_images(leaf) and is_plain(leaf.pipeline):
            features = _features(
                model, ImageInfos(loader.dataset, distinct=True), leaf.pipeline, loader.batch_size or 32, name
            )
            reader = _FeatureReader(loader.dataset, features, model.data_preprocessor.device, with_paths=True)
            loader.read_with(lambda: reader)
            self._served.append(loader)


def _features(model: Any, images: Any, pipeline: Any, batch_size: int, name: str) -> Tensor:
    width = model.backbone.out_channels
    return on_all_ranks(
        len(images), width, lambda rows: fixed_features(model, images, pipeline, batch_size, name, rows)
    )


def _groups(dataset: Any) -> np.ndarray:
    """Of each distinct image. Where a data set knows no groups, each image is its own."""
    leaves, rows = locate(dataset)
    parts = [leaf.groups() if hasattr(leaf, 'groups') else np.arange(len(leaf)) for leaf in leaves]
    return np.concatenate([part * len(parts) + index for index, part in enumerate(parts)])[np.unique(rows)]


def _fit(runner: Runner, features: Tensor, dataset: Any, outside: Outside | None) -> None:
    layer, labels = bare_model(runner).head.fc, torch.from_numpy(labels_of(dataset, distinct=True))
    if not features.isfinite().all():
        raise UsageError("The backbone's features are not finite. Add --cfg-options speed.precision=fp32.")
    fit = fit_head(features, labels.to(features.device), _groups(dataset), layer.out_features, outside)
    for parameter, value in ((layer.weight, fit.weight), (layer.bias, fit.bias)):
        broadcast(parameter.data.copy_(value))  # the ranks' roundings may differ
    if fit.balanced_accuracy is None:
        runner.logger.warning('No class has two distinct images to cross-validate, so confidence is not calibrated')
    else:
        runner.logger.info(
            f'Cross-validation chose an L2 penalty of {fit.penalty:g} and a logit scale of {fit.scale:.2f}, '
            f'at a balanced accuracy of {fit.balanced_accuracy:.1f}'
        )
    if outside:
        verdict = f'weighs {fit.outside_weight:g}' if fit.outside_weight else 'did not help, and is left out'
        runner.logger.info(f'The pool, of which {len(outside.features):,} images were tried, {verdict}')


def _start_from_class_means(runner: Runner, dataset: Any, features: Tensor | None) -> None:
    model, images = bare_model(runner).eval(), ImageInfos(dataset, distinct=True)
    head, (pipeline, batch_size) = model.head, test_settings(runner.cfg)

    def directions(rows: range) -> Any:
        if features is None:
            batches = head_inputs(model, images, pipeline, batch_size, 'training', rows)
        else:
            batches = (model.after_backbone(part.to(head.weight.device)) for part in features[rows].split(batch_size))
        return (normalise(head.pre_logits(feats)) for feats in batches)

    labels = torch.from_numpy(labels_of(dataset, distinct=True))
    sums = torch.zeros(head.weight.shape).index_add_(0, labels, on_all_ranks(len(images), head.in_channels, directions))
    head.weight.data.copy_(normalise(sums))
