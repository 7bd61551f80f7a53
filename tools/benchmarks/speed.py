"""The tables of docs/performance.md. Run it on an idle machine. `gpu.py` is the short way to the GPU's.

Under torchrun it measures one thing: what the methods add to a step across ranks.
"""

import argparse
import copy
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import parts
import torch
import whole_runs
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.dist import is_main_process
from setups import imagenet_lt, ours, stock

from mmlt.engine.speed import Speed
from mmlt.text import table

SMALL, OPEN = 'ce_r32_cifar10-lt', 'open-sampling_r32_cifar10-lt'
WITH_DATA, WITH_JPEGS = {'train', 'test', 'overhead', 'input', 'pool'}, {'jpeg', 'resnet50', 'resnet50-test'}


def benchmarks(data: Path, jpegs: Path, scratch: Path, with_compile: bool) -> dict[str, Callable[[], Iterator[list]]]:
    def small_input() -> Iterator[list]:
        cfg = ours(SMALL, data)
        configs = {
            'stock, from memory': stock(cfg, 1, in_memory=True),
            'stock, from memory, no worker': stock(cfg, 0, in_memory=True),
            'stock, from PNG files': stock(cfg, 1),
            'mmlt': cfg,
            'mmlt, Open-Sampling': ours(OPEN, data, parts.large_pool(scratch)),
        }
        return parts.input_path('32 px input path', configs, scratch)

    def jpeg_input() -> Iterator[list]:
        cfg = imagenet_lt(jpegs, scratch / 'jpeg', 3380)
        cfg.train_dataloader.num_workers = workers = min(cfg.train_dataloader.num_workers, os.cpu_count() or 1)
        uncached = copy.deepcopy(cfg)
        uncached.speed.cache_mb = 0
        configs = {'stock': stock(cfg, workers), 'mmlt': cfg, 'mmlt, cache_mb=0': uncached}
        return parts.input_path('JPEG input path', configs, scratch)

    def overhead() -> Iterator[list]:
        configs = {'linear head': ours(SMALL, data), 'Open-Sampling': ours(OPEN, data, parts.large_pool(scratch))}
        configs['TDEHead'] = copy.deepcopy(configs['linear head'])
        configs['TDEHead'].model.head.type = 'TDEHead'
        for cfg in configs.values():
            cfg.train_dataloader.batch_size = cfg.auto_scale_lr.base_batch_size = 128
            cfg.launcher = 'pytorch' if 'RANK' in os.environ else 'none'
        return parts.method_overhead(f'ResNet-32 on {os.environ.get("WORLD_SIZE", 1)} ranks', configs, scratch)

    def train_small() -> Iterator[list]:
        cfg = ours(SMALL, data)
        cfg.train_cfg.max_epochs = 3 if torch.cuda.is_available() else 1
        return whole_runs.training('ResNet-32 training', cfg, scratch, with_compile)

    def large(name: str) -> Config:
        cfg = imagenet_lt(jpegs, scratch / name, 12_800 if torch.cuda.is_available() else 512)
        cfg.train_dataloader.num_workers = cfg.test_dataloader.num_workers = min(os.cpu_count() or 1, 16)
        return cfg

    def train_large() -> Iterator[list]:
        cfg = large('train')
        cfg.train_cfg.max_epochs = 2  # the second is timed
        return whole_runs.training('ResNet-50 training, 224 px', cfg, scratch, with_compile)

    return {
        # First, as later runners make the process keep its memory, which would favour the shorter list.
        'lists': lambda: parts.long_lists(scratch),
        'train': train_small,
        'test': lambda: whole_runs.evaluation('ResNet-32 evaluation', ours(SMALL, data), scratch),
        'resnet50': train_large,
        'resnet50-test': lambda: whole_runs.evaluation('ResNet-50 evaluation, 224 px', large('test'), scratch),
        'overhead': overhead,
        'input': small_input,
        'jpeg': jpeg_input,
        'pool': lambda: parts.pool_memory(ours(OPEN, data, parts.large_pool(scratch)), scratch),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, help='CIFAR-10-LT as train/ and test/ class folders')
    parser.add_argument('--jpegs', type=Path, help='a folder of ImageNet-size JPEGs')
    parser.add_argument(
        '--only', nargs='+', help='train, test, resnet50, resnet50-test, overhead, input, jpeg, pool or lists'
    )
    parser.add_argument('--no-compile', action='store_true', help='leave out the compiled runs, which start slowly')
    args = parser.parse_args()
    chosen = ['overhead'] if 'RANK' in os.environ else args.only
    for option, users in (('jpegs', WITH_JPEGS), ('data', WITH_DATA)):
        if getattr(args, option) is None and (not chosen or users & set(chosen)):
            parser.error(f'--{option} is needed for {", ".join(sorted(users))}')
    device = get_device()
    print(f'torch {torch.__version__}, {os.cpu_count()} cores, {device}, {Speed().dtype(device)}')
    with tempfile.TemporaryDirectory() as scratch:
        available = benchmarks(args.data, args.jpegs, Path(scratch), not args.no_compile)
        for name in chosen or available:
            rows = list(available[name]())
            if is_main_process():
                print(f'\n{table(rows)}', flush=True)


if __name__ == '__main__':
    main()
