"""Whether the fast path learns as well as stock mmpretrain: the demo's cross-entropy run, over several seeds."""

import argparse
import statistics
import tempfile
from pathlib import Path

from mmengine.config import Config

import mmlt
from mmlt.commands.compare import train_and_test


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--seeds', type=int, default=4)
    seeds = range(parser.parse_args().seeds)
    with tempfile.TemporaryDirectory() as folder:
        for name in ('mmlt', 'stock'):
            cfg = Config.fromfile(mmlt.config_path('ce_r8_mnist-lt'))
            if name == 'stock':
                cfg.runner_type = 'Runner'
                cfg.train_dataloader.update(num_workers=0, persistent_workers=False)
            config = Path(folder, f'{name}.py')
            cfg.dump(config)
            runs = [
                train_and_test(str(config), Path(folder, f'{name}{seed}'), [f'randomness.seed={seed}'])
                for seed in seeds
            ]
            scores = [run['lt/top1'] for run in runs]
            print(f'{name}: {statistics.mean(scores):.1f} ± {statistics.stdev(scores):.1f}', flush=True)


if __name__ == '__main__':
    main()
