"""A shipped config, and the same work in stock mmpretrain."""

import copy
import itertools
from pathlib import Path

import mmcv
from mmengine.config import Config
from mmpretrain.datasets import CustomDataset
from mmpretrain.registry import DATASETS

import mmlt
from mmlt.commands.overrides import use_data, use_open_set

_NOT_STOCK_STEPS = ('LoadImage', 'LoadImageFromFile', 'Resize')


@DATASETS.register_module()
class FolderInMemory(CustomDataset):
    """Holds decoded images, as the host's CIFAR10 does."""

    def load_data_list(self) -> list[dict]:
        return [dict(img=mmcv.imread(row['img_path']), gt_label=row['gt_label']) for row in super().load_data_list()]


def shipped(name: str) -> Config:
    cfg = Config.fromfile(mmlt.config_path(name))
    cfg.train_cfg.max_epochs, cfg.log_level = 1, 'ERROR'
    for loader in (cfg.train_dataloader, cfg.test_dataloader):  # what the host's scripts add
        loader.update(collate_fn=dict(type='default_collate'), persistent_workers=True)
    return cfg


def ours(name: str, data: Path, pool: Path | None = None) -> Config:
    cfg = shipped(name)
    use_data(cfg, {'data_root': str(data)})
    if pool is not None:
        use_open_set(cfg, str(pool))
    return cfg


def stock(cfg: Config, workers: int, in_memory: bool = False) -> Config:
    """Only the network, the batch size and the recipe stay."""
    cfg = copy.deepcopy(cfg)
    cfg.pop('runner_type')
    cfg.update(custom_hooks=[], test_evaluator=dict(type='Accuracy'))
    cfg.env_cfg.cudnn_benchmark = False
    cfg.custom_imports.imports += ['setups'] * in_memory
    if cfg.model.head.type == 'TDEHead':
        cfg.model.head = dict(type='LinearClsHead', num_classes=1000, in_channels=cfg.model.head.in_channels)
    for split in ('train', 'test'):
        loader = cfg[f'{split}_dataloader']
        steps = [step for step in loader.dataset.pipeline if step['type'] not in _NOT_STOCK_STEPS]
        loader.update(num_workers=workers, persistent_workers=workers > 0)
        loader.dataset = dict(
            type='FolderInMemory' if in_memory else 'CustomDataset',
            data_root=f'{loader.dataset.data_root}/{split}',
            pipeline=steps if in_memory else [dict(type='LoadImageFromFile'), *steps],
        )
    return cfg


def imagenet_lt(jpegs: Path, folder: Path, images: int) -> Config:
    """The TDE config on lists in ImageNet-LT's form, of links to the JPEGs, repeated up to this many images."""
    files = sorted(path.absolute() for path in jpegs.rglob('*') if path.suffix.lower() in ('.jpg', '.jpeg'))
    cfg = shipped('tde_r50_imagenet-lt')
    for split in ('train', 'test'):
        names = [f'{split}/{index % 2}/{index}.jpg' for index in range(images)]
        for name, file in zip(names, itertools.cycle(files)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(file)
        lines = (f'{name} {index % 2}\n' for index, name in enumerate(names))
        (folder / f'ImageNet_LT_{split}.txt').write_text(''.join(lines))
        cfg[f'{split}_dataloader'].dataset.data_root = str(folder)
    cfg.model.head.alpha = 1.0  # an untrained head cannot choose one
    return cfg
