"""Look through wrappers in data set configs."""

from collections.abc import Iterator
from typing import Any

from mmengine.dataset import ClassBalancedDataset, RepeatDataset
from mmpretrain.registry import DATASETS

from .user_images import UserImages
from .wrappers import MixedDataset


def class_of(part: dict, registry: Any) -> Any:
    """What a config builds, or None. Its ``type`` may be a class, a name or a scoped name."""
    kind = part.get('type')
    return registry.get(kind) if isinstance(kind, str) else kind


def is_kind(part: dict, *kinds: type, registry: Any = DATASETS) -> bool:
    kind = class_of(part, registry)
    return isinstance(kind, type) and issubclass(kind, kinds)


def layers(dataset: dict) -> Iterator[dict]:
    """A data set's config and all those inside it, outermost first."""
    yield dataset
    for inner in [dataset['dataset']] if 'dataset' in dataset else dataset.get('datasets', ()):
        if isinstance(inner, dict):
            yield from layers(inner)


def innermost(dataset: dict) -> dict:
    return next(part for part in layers(dataset) if not part.keys() & {'dataset', 'datasets'})


def keeps_every_image(wrapper: dict) -> bool:
    return is_kind(wrapper, MixedDataset, RepeatDataset, ClassBalancedDataset)


def without_outside_images(dataset: dict) -> dict:
    return dataset['dataset'] if is_kind(dataset, MixedDataset) else dataset


def user_images_in(loader: Any) -> list[dict]:
    dataset = loader.get('dataset') if isinstance(loader, dict) else None
    return [part for part in layers(dataset) if is_kind(part, UserImages)] if isinstance(dataset, dict) else []


def evaluation_loader(cfg: Any) -> dict | None:
    return cfg.get('test_dataloader') or cfg.get('val_dataloader')
