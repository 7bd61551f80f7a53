"""``--data``, ``--open-set`` and ``--ood`` as changes to a config."""

from collections.abc import Iterator
from inspect import signature
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmpretrain.datasets import BaseDataset
from mmpretrain.registry import TRANSFORMS

from ..datasets import UserImages
from ..datasets.configs import class_of, innermost, is_kind, keeps_every_image, user_images_in
from ..datasets.labels import classes_of
from ..datasets.load_image import with_our_loader
from ..datasets.wrappers import MixedDataset
from ..engine.hooks.complementary_labels import add_pool_parts
from ..errors import UsageError
from ..host.safe_loading import read_record


def dicts_in(value: Any) -> Iterator[dict]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from dicts_in(item)


def import_mmlt(cfg: Config) -> None:
    imports = cfg.setdefault('custom_imports', {}).get('imports', [])
    imports = [imports] if isinstance(imports, str) else list(imports)
    cfg.custom_imports['imports'] = imports if 'mmlt' in imports else [*imports, 'mmlt']


def add_hook(cfg: Config, hook: dict) -> None:
    import_mmlt(cfg)
    cfg.custom_hooks = [*(cfg.get('custom_hooks') or ()), hook]


def use_open_set(cfg: Config, pool: str | None) -> None:
    if pool is None:
        return
    if not is_kind((cfg.get('train_dataloader') or {}).get('dataset', {}), MixedDataset):
        import_mmlt(cfg)
        add_pool_parts(cfg)
    cfg.train_dataloader.dataset['open_set'] = str(Path(pool).expanduser().absolute())


def use_data(cfg: Config, options: dict[str, Any], checkpoint: str | None = None) -> None:
    """Give the config these arguments of ``UserImages``. A finished model's checkpoint fixes its classes."""
    loaders = {split: cfg.get(f'{split}_dataloader') for split in ('train', 'val', 'test')}
    if 'data_root' not in options:
        datasets = [dataset for loader in loaders.values() for dataset in user_images_in(loader)]
        if options and not datasets:
            raise UsageError(f'--{min(options).replace("_", "-")} goes with --data DIR')
        for dataset in datasets:
            dataset.update(options)
        return
    import_mmlt(cfg)
    classes = read_record(checkpoint).classes if checkpoint else ()
    classes = classes or classes_of(UserImages(split='test' if checkpoint else 'train', **options))
    for split, loader in loaders.items():
        if loader:
            pipeline = _reading_files(cfg, innermost(loader['dataset']).get('pipeline', []))
            images = dict(type='UserImages', **options, split=split, pipeline=pipeline)
            loader['dataset'] = _rewrap(loader['dataset'], images)
    for part in dicts_in([value for _, value in cfg.items()]):
        if 'num_classes' in part:
            part['num_classes'] = len(classes)
        if isinstance(part.get('topk'), list | tuple):
            part['topk'] = tuple(k for k in part['topk'] if k <= len(classes))


def check_user_images(cfg: Config) -> None:
    """``--data`` has replaced the data set that ``--cfg-options`` may have meant."""
    known = {'type', '_scope_', *signature(UserImages).parameters, *signature(BaseDataset).parameters}
    for split in ('train', 'val', 'test'):
        for dataset in user_images_in(cfg.get(f'{split}_dataloader')):
            if unknown := dataset.keys() - known:
                raise UsageError(
                    f'{min(unknown)} is not a setting of your own images, which are used as they are. Leave it out. '
                    "To cut them to a long tail, wrap dict(type='UserImages', ...) in LongTailDataset in a config."
                )


def _rewrap(old: dict, new: dict) -> dict:
    if keeps_every_image(old):
        return {**old, 'dataset': _rewrap(old['dataset'], new)}
    return _rewrap(old['dataset'], new) if 'dataset' in old else new


def _reading_files(cfg: Config, pipeline: list[dict]) -> list[dict]:
    if any(getattr(class_of(step, TRANSFORMS), '__name__', '').startswith('Load') for step in pipeline):
        return with_our_loader(pipeline)
    # The pipeline was for RGB or grey arrays in memory, and files give BGR.
    preprocessor = cfg.model.get('data_preprocessor') or cfg.get('data_preprocessor') or {}
    preprocessor['to_rgb'] = True
    return [dict(type='LoadImage', grey=len(preprocessor.get('mean') or ()) == 1), *pipeline]
