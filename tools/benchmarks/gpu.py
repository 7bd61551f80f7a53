"""The GPU tests and the GPU table of docs/performance.md, on made-up images, in under eight minutes.

Without a GPU it rehearses with tiny batches, and its figures mean nothing.
"""

import argparse
import copy
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from mmengine.config import Config
from setups import imagenet_lt, shipped, stock
from whole_runs import HERE, HOST_TOOLS, Unfinished, measure, run_within

from mmlt.text import table

ON_GPU = torch.cuda.is_available()
SMALL, LARGE = 'ResNet-32', 'ResNet-50, 224 px'
TEST_SECONDS = 80
WORKERS = min(len(os.sched_getaffinity(0)), 16)


class Row(NamedTuple):
    network: str
    name: str
    #: Its share of the eight minutes. It also gets whatever the rows before it left over.
    seconds: int
    #: None for stock mmpretrain.
    speed: dict | None = None
    flags: tuple[str, ...] = ()


ROWS = [
    *(
        row
        for network, seconds in ((SMALL, 25), (LARGE, 35))
        for row in (
            Row(network, 'stock', seconds),
            Row(network, 'stock --amp', seconds, flags=('--amp',)),
            Row(network, 'mmlt', seconds, {}),
            Row(network, 'mmlt, fp16', seconds, dict(precision='fp16')),
        )
    ),
    Row(SMALL, 'mmlt, compile', 50, dict(compile='reduce-overhead')),
    Row(LARGE, 'mmlt, compile', 80, dict(compile=True)),
]


def write_images(folder: Path, count: int, size: tuple[int, int], suffix: str) -> Path:
    """Smooth colours with grain. At 500 × 375 px, a JPEG of them is about as large as one of ImageNet's."""
    random = np.random.default_rng(0)
    grain = random.integers(40, size=(*size[::-1], 3), dtype=np.uint8)
    for index in range(count):
        path = folder / str(index % 10) / f'{index}{suffix}'
        path.parent.mkdir(parents=True, exist_ok=True)
        colours = cv2.resize(random.integers(216, size=(12, 16, 3), dtype=np.uint8), size)
        cv2.imwrite(str(path), colours + grain)
    return folder


def configs(scratch: Path) -> dict[str, Config]:
    small = shipped('ce_r32_cifar10-lt')
    write_images(scratch / 'small' / 'train', 2560 if ON_GPU else 20, (32, 32), '.png')
    for loader in (small.train_dataloader, small.test_dataloader):
        loader.dataset = dict(type='UserImages', data_root=str(scratch / 'small'), pipeline=small.train_pipeline)
    images = 512 if ON_GPU else 8
    large = imagenet_lt(write_images(scratch / 'jpegs', images, (500, 375), '.jpg'), scratch / 'large', images)
    large.train_dataloader.num_workers = WORKERS
    return {SMALL: small, LARGE: large}


def config_of(row: Row, ours: Config) -> Config:
    cfg = stock(ours, WORKERS, in_memory=row.network == SMALL) if row.speed is None else copy.deepcopy(ours)
    cfg.speed.update(row.speed or {})
    loader = cfg.train_dataloader
    loader.dataset = dict(type='RepeatDataset', times=400, dataset=loader.dataset)  # so that no epoch ends
    loader.batch_size = loader.batch_size if ON_GPU else 2
    cfg.optim_wrapper.optimizer.lr = 1e-3
    return cfg


def images_a_second(row: Row, ours: Config, scratch: Path, limit: float) -> float | str:
    if not ON_GPU and (row.flags or (row.speed or {}).get('precision') == 'fp16'):
        return 'needs a GPU'
    # After 40 steps the compilers are done, and all but 1% of the JPEGs have been seen.
    timing = dict(warm_up_steps=40, seconds=5) if ON_GPU else dict(warm_up_steps=1, seconds=1)
    try:
        return measure(HOST_TOOLS / 'train.py', config_of(row, ours), scratch, *row.flags, limit=limit, **timing)[0]
    except Unfinished as error:
        print(error.output[-2000:], file=sys.stderr)
        return str(error)


def gpu_tests(scratch: Path, limit: float) -> tuple[bool, str]:
    """Only the files that have any, as collecting the others takes time."""
    files = [path for path in (HERE.parents[1] / 'tests').rglob('test_*.py') if 'needs a GPU' in path.read_text()]
    plugin = 'only_gpu_tests'
    try:
        output = run_within([sys.executable, '-m', 'pytest', '-q', '-p', plugin, *map(str, files)], scratch, limit)[0]
    except Unfinished as error:
        print(error.output[-6000:], file=sys.stderr)
        return False, str(error)
    return True, output.strip().splitlines()[-1]


def results_table(rates: dict[tuple[str, str], Any]) -> str:
    rows: list[list] = [['', 'images/s', 'x stock', 'x stock --amp']]
    for (network, name), rate in sorted(rates.items(), key=lambda item: item[0][0]):
        baselines = [rates.get((network, baseline)) for baseline in ('stock', 'stock --amp')]
        ratios = [
            f'{rate / other:.2f}' if isinstance(rate, float) and isinstance(other, float) else '-'
            for other in baselines
        ]
        rows.append([f'{network}: {name}', rate, *ratios])
    return table(rows)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    deadline, rates = time.monotonic() + TEST_SECONDS, {}
    device = torch.cuda.get_device_name() if ON_GPU else 'no GPU, so this is a rehearsal'
    print(f'torch {torch.__version__}, {WORKERS} workers, {device}', flush=True)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        ours = configs(scratch)
        passed, summary = gpu_tests(scratch, deadline - time.monotonic())
        print(f'GPU tests: {summary}', flush=True)
        for row in ROWS:
            deadline += row.seconds
            # A stall may spend half of what was left over, so that the compiled rows keep some.
            limit = (
                (deadline - time.monotonic() + row.seconds) / 2 if row is not ROWS[-1] else deadline - time.monotonic()
            )
            rates[row[:2]] = rate = images_a_second(row, ours[row.network], scratch, limit)
            print(f'{row.network}: {row.name}: {rate if isinstance(rate, str) else round(rate)}', flush=True)
    print(f'\n{results_table(rates)}')
    sys.exit(not passed)


if __name__ == '__main__':
    main()
