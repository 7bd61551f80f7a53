"""A shipped config, and the same work in stock mmpretrain."""

import copy
from pathlib import Path

import mmcv
from mmengine.config import Config
from mmpretrain.datasets import CustomDataset
from mmpretrain.registry import DATASETS

import mmlt
from mmlt.commands.overrides import use_data, use_open_set


@DATASETS.register_module()
class FolderInMemory(CustomDataset):
    """Holds decoded images, as the host's CIFAR10 does."""

    def load_data_list(self) -> list[dict]:
        return [dict(img=mmcv.imread(row['img_path']), gt_label=row['gt_label']) for row in super().load_data_list()]


def ours(name: str, data: Path, pool: Path | None = None) -> Config:
    cfg = Config.fromfile(mmlt.config_path(name))
    use_data(cfg, {'data_root': str(data)})
    if pool is not None:
        use_open_set(cfg, str(pool))
    cfg.train_cfg.max_epochs, cfg.log_level = 1, 'ERROR'
    for loader in (cfg.train_dataloader, cfg.test_dataloader):  # what the host's scripts add
        loader.update(collate_fn=dict(type='default_collate'), persistent_workers=True)
    return cfg


def stock(cfg: Config, workers: int, in_memory: bool = False) -> Config:
    """Only the network, the batch size and the recipe stay."""
    cfg = copy.deepcopy(cfg)
    cfg.pop('runner_type')
    cfg.update(custom_hooks=[], test_evaluator=dict(type='Accuracy'))
    cfg.env_cfg.cudnn_benchmark = False
    for split in ('train', 'test'):
        loader = cfg[f'{split}_dataloader']
        steps = [step for step in loader.dataset.pipeline if step['type'] not in ('LoadImage', 'Resize')]
        loader.update(num_workers=workers, persistent_workers=workers > 0)
        loader.dataset = dict(
            type='FolderInMemory' if in_memory else 'CustomDataset',
            data_root=f'{loader.dataset.data_root}/{split}',
            pipeline=steps if in_memory else [dict(type='LoadImageFromFile'), *steps],
        )
    return cfg


def jpeg_folder(jpegs: Path, folder: Path, images: int) -> Path:
    """Two class folders of links to the JPEGs, repeated up to this many images."""
    files = sorted(path.absolute() for path in jpegs.rglob('*') if path.suffix.lower() in ('.jpg', '.jpeg'))
    for split, count in (('train', images), ('test', 2)):
        for index in range(count):
            link = folder / split / str(index % 2) / f'{index}.jpg'
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(files[index % len(files)])
    return folder
