"""Train several configs and print their last epoch's scores side by side."""

import time
from collections.abc import Sequence
from pathlib import Path

from ..text import table
from .host_tools import test, train

DEMO = ('ce_r8_mnist-lt', 'tde_r8_mnist-lt', 'open-sampling_r8_mnist-lt')
_COLUMNS = {
    **{name: f'lt/{name}' for name in ('top1', 'many', 'medium', 'few')},
    'letters': 'ood/msp_auroc',
    'seconds': 'seconds',
}


def train_and_test(
    config: str,
    work_dir: Path,
    cfg_options: Sequence[str] = (),
    data: str | None = None,
    open_set: str | None = None,
    ood: dict | None = None,
) -> dict[str, float]:
    start = time.perf_counter()
    flags = ['--work-dir', str(work_dir), '--no-validate']
    images = {'data_root': str(Path(data).absolute())} if data else {}
    train(config, flags, ['log_level=ERROR', *cfg_options], images, open_set)
    seconds = time.perf_counter() - start
    return {**test(str(work_dir), None, ood=ood), 'seconds': seconds}


def score_table(results: dict[str, dict[str, float]]) -> str:
    columns = {title: key for title, key in _COLUMNS.items() if any(key in scores for scores in results.values())}
    return table([['', *columns], *([name, *map(scores.get, columns.values())] for name, scores in results.items())])


def demo(work_dir: str) -> None:
    results = {}
    for config in DEMO:
        print(f'Training {config} ...', flush=True)
        results[config] = train_and_test(config, Path(work_dir, config), ood=dict(type='PrintedLetters'))
    print(f'\nAccuracy on 1,000 test digits, after training on 400 down to 4 a class\n{score_table(results)}')
    print('letters: how well confidence tells the digits from printed letters, which no run saw (AUROC; 50 is chance)')
