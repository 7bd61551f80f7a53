"""Fill in what the ``finetune`` config leaves open: its recipe, and the size of its images."""

import copy
import math
from typing import Any

import numpy as np
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmpretrain.registry import DATASETS, MODELS

from ..datasets.configs import class_of, innermost, layers
from ..datasets.load_image import LoadImage
from ..errors import UsageError
from ..host.safe_loading import peek
from ..models import LogitAdjustedLoss, OpenSamplingLoss, TimmFeatures
from ..models.backbones.timm_features import hub_architecture, patch_size
from .recipe import stored_settings

# Enlarging a thumbnail helps up to about the first size. Most backbones were pretrained at the second.
_SMALL, _LARGE = 160, 224
_IMAGES_MEASURED = 25


def settled(cfg: Config, checkpoint: str | None = None) -> Config:
    """A config with ``finetune_recipes`` as one that names every setting. Any other is returned as it is."""
    if 'finetune_recipes' not in cfg:
        return cfg
    cfg = copy.deepcopy(cfg)
    if 'module' in cfg.model:  # --tta has wrapped the model
        wrapper, cfg.model = cfg.model, cfg.model.module
        cfg = settled(cfg, checkpoint)
        cfg.model = {**wrapper, 'module': cfg.model}
        return cfg
    with DefaultScope.overwrite_default_scope(cfg.get('default_scope') or 'mmpretrain'):
        _fill(cfg, cfg.pop('finetune_recipes')[_recipe_name(cfg)])
        size = _settle_backbone(cfg, checkpoint)
    for split in ('train', 'val', 'test'):
        for dataset in layers((cfg.get(f'{split}_dataloader') or {}).get('dataset', {})):
            for step in dataset.get('pipeline', ()):
                step.update(
                    {key: side for key, side in dict(scale=size, min_side=2 * size).items() if step.get(key) == 'auto'}
                )
    return cfg


def _recipe_name(cfg: Config) -> str:
    model, loss = cfg.model, cfg.model.head.get('loss') or {}
    if class_of(loss, MODELS) is OpenSamplingLoss and loss.keys() == {'type', 'loss'}:  # the fit chooses its weight
        loss = loss['loss'] or {}
    tune = 'all' if model.get('tune_backbone') else model.get('tune', 'head')
    asks_for_steps = (
        model.get('neck')
        or model.get('train_cfg')
        or cfg.data_preprocessor.get('batch_augments')
        or (cfg.get('optim_wrapper') or {}).get('optimizer')
        or model.head.keys() - {'num_classes', 'loss', 'topk', 'cal_acc'}
        or class_of(model.backbone, MODELS) is not TimmFeatures
        or class_of(loss, MODELS) is not LogitAdjustedLoss
        or loss.get('tau', 1) != 1
        or 'class_counts' in loss
    )
    return 'adapters' if tune == 'adapters' else 'steps' if tune != 'head' or asks_for_steps else 'fit'


def _fill(settings: Any, defaults: dict) -> None:
    """Whatever is already set wins. A part of another type, or one that is turned off, takes no defaults."""
    for key, default in defaults.items():
        if key not in settings:
            settings[key] = default
        elif isinstance(default, dict) and isinstance(part := settings[key], dict):
            is_another = 'type' in default and part.get('type', default['type']) != default['type']
            _fill(part, {} if is_another else default)


def _timm_settings(model: Any) -> dict:
    backbone = model.get('backbone') or {}
    return backbone.get('module', backbone)  # LoRAModel wraps it


def _settle_backbone(cfg: Config, checkpoint: str | None) -> int:
    backbone = _timm_settings(cfg.model)
    if class_of(backbone, MODELS) is not TimmFeatures:
        return _LARGE
    if architecture := hub_architecture(backbone['model_name']):
        backbone['architecture'] = architecture
    size = backbone.get('size', 'auto')
    if size == 'auto':
        trained_at = checkpoint and _timm_settings(stored_settings(peek(checkpoint)).get('model', {})).get('size')
        size = trained_at if isinstance(trained_at, int) else _size_for_images(cfg)
    if not isinstance(size, int) or size < 1:
        raise UsageError(f"model.backbone.size must be 'auto' or a number of pixels, not {size!r}")
    patch = patch_size(architecture or backbone)
    backbone['size'] = patch * max(1, round(size / patch))
    return backbone['size']


def _size_for_images(cfg: Config) -> int:
    """One of two sizes, so that adding images seldom changes it and the stored features stay of use."""
    dataset, load = (
        DATASETS.build({**innermost(cfg.train_dataloader.dataset), 'pipeline': []}),
        LoadImage(min_side=_LARGE),
    )
    rows = np.linspace(0, len(dataset) - 1, min(len(dataset), _IMAGES_MEASURED), dtype=int).tolist()
    sides = [math.sqrt(math.prod(load(dataset.get_data_info(row))['img_shape'])) for row in rows]
    return _SMALL if sides and np.median(sides) <= _SMALL else _LARGE
