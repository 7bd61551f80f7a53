"""What a pool costs or gains at the default η: a recipe with and without the lines of docs/open-sampling.md."""

import argparse
import json
import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
from fashion import cut_fashion_mnist

import mmlt
from mmlt.commands.compare import train_and_test
from mmlt.text import table

#: The config, and the epochs of a short and a long run.
RECIPES = {
    'digits': ('ce_r8_mnist-lt', (4, 20)),
    'fashion': ('ce_fast_cifar10-lt', (4, 40)),
    'cifar': ('ce_fast_cifar10-lt', (4, 40)),
}
METHODS = {
    'ce': '',
    'balanced-softmax': "_base_.model.head.loss.type = 'LogitAdjustedLoss'",
    'tde': "_base_.model.head.type = 'TDEHead'",
}
POOL_LINES = """
custom_hooks = [*_base_.custom_hooks, dict(type='ComplementaryLabelHook')]
_base_.train_dataloader.dataset = dict(
    type='OpenSamplingDataset', dataset=_base_.train_dataloader.dataset, open_set=dict(type='PhotoPatches')
)
_base_.model.head.loss = dict(type='OpenSamplingLoss', loss=_base_.model.head.loss)
"""


def run(folder: Path, base: str, lines: str, options: Sequence[str], data: str | None, pool: str | None) -> float:
    """Top-1 at the last epoch. A finished run is not trained again."""
    record = folder / 'scores.json'
    if not record.is_file():
        with tempfile.TemporaryDirectory() as scratch:
            config = Path(scratch, f'{base}.py')
            config.write_text(f'_base_ = {mmlt.config_path(base)!r}\n{lines}')
            record.write_text(json.dumps(train_and_test(str(config), folder, options, data, pool)))
    return json.loads(record.read_text())['lt/top1']


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--cifar', help='CIFAR-10-LT as train/ and test/ class folders')
    parser.add_argument('--fashion', type=Path, help="the folder of Fashion-MNIST's .gz files")
    parser.add_argument('--open-set', help='the pool for those two; the digits have their own')
    parser.add_argument('--only', nargs='+', choices=RECIPES, default=list(RECIPES))
    parser.add_argument('--methods', nargs='+', choices=METHODS, default=list(METHODS))
    parser.add_argument('--seeds', nargs='+', type=int, default=[0, 1, 2])
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/pool_safety'), help='finished runs are kept')
    args = parser.parse_args()
    for name in set(args.only) - {'digits'}:
        if not (getattr(args, name) and args.open_set):
            parser.error(f'{name} needs --{name} and --open-set')
    fashion = args.work_dir / 'fashion-mnist'
    if 'fashion' in args.only and not fashion.exists():
        cut_fashion_mnist(args.fashion, fashion, largest=1000, ratio=100, test_images=500)

    rows: list[list] = [['Data', 'Method', 'Epochs', 'No pool', 'Pool', 'Gain', 'Worst seed']]
    for name, method in product(args.only, args.methods):
        (base, schedules), data = RECIPES[name], {'fashion': str(fashion), 'cifar': args.cifar}.get(name)
        for epochs in schedules:
            scores = np.zeros((2, len(args.seeds)))
            for with_pool, (column, seed) in product((0, 1), enumerate(args.seeds)):
                scores[with_pool, column] = run(
                    args.work_dir / f'{name}_{method}_{epochs}_{seed}{"_pool" * with_pool}',
                    base,
                    METHODS[method] + POOL_LINES * with_pool,
                    [f'train_cfg.max_epochs={epochs}', f'randomness.seed={seed}'],
                    data,
                    args.open_set if with_pool and data else None,
                )
            gains = scores[1] - scores[0]
            rows.append([name, method, epochs, *scores.mean(1).tolist(), f'{gains.mean():+.1f}', f'{gains.min():+.1f}'])
    print(table(rows))


if __name__ == '__main__':
    main()
