"""Single costs: the input path, the methods' overhead, opening a list, and a pool's memory."""

import copy
import itertools
import os
import statistics
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from mmengine.config import Config
from mmengine.registry import RUNNERS

from mmlt.datasets import INaturalist2018
from mmlt.datasets.labels import labels_of


def _runner(cfg: Config, scratch: Path) -> Any:
    cfg = copy.deepcopy(cfg)
    cfg.update(work_dir=str(scratch / 'run'), experiment_name=os.urandom(4).hex())
    cfg.update(val_cfg=None, val_dataloader=None, val_evaluator=None)
    return RUNNERS.build(cfg)


def _processor_seconds() -> float:
    workers = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(worker.cpu_times()[:2]) for worker in workers)


def input_path(work: str, configs: dict[str, Config], scratch: Path) -> Iterator[list]:
    """Processor time of the main process and the workers, until a batch is in the main process."""
    loaders = {name: _runner(cfg, scratch).train_dataloader for name, cfg in configs.items()}
    costs: dict[str, list[float]] = {name: [] for name in loaders}
    for _, (name, loader) in itertools.product(range(4), loaders.items()):
        start, images = _processor_seconds(), sum(len(batch['data_samples']) for batch in loader)
        costs[name].append(1e6 * (_processor_seconds() - start) / images)
    firsts = [values[0] for values in costs.values()]
    later = [statistics.median(values[1:]) for values in costs.values()]
    yield [work, 'first epoch, µs an image', 'x less', 'later epochs', 'x less']
    for name, first, cost in zip(costs, firsts, later):
        yield [name, first, f'{firsts[0] / first:.2f}', cost, f'{later[0] / cost:.2f}']


def method_overhead(work: str, configs: dict[str, Config], scratch: Path, steps: int = 40) -> Iterator[list]:
    """Whole iterations, with loading and hooks. The configs take turns, so that drift hits all alike."""
    runners = {name: _runner(cfg, scratch) for name, cfg in configs.items()}
    batches = {}
    for name, runner in runners.items():
        runner.train_loop.stop_training = True  # sets everything up, and takes no step
        runner.train()
        runner.call_hook('before_train_epoch')
        batches[name] = iter(runner.train_dataloader)
    times: dict[str, list[float]] = {name: [] for name in runners}
    for step, (name, runner) in itertools.product(range(steps), runners.items()):
        start = time.perf_counter()
        runner.train_loop.run_iter(step, next(batches[name]))
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times[name].append(1e3 * (time.perf_counter() - start))
    first = np.array(next(iter(times.values())))
    yield [work, 'ms a step', '% over the first']
    for name, values in times.items():
        yield [name, statistics.median(values), 100 * float(np.median(values / first) - 1)]


def long_lists(scratch: Path) -> Iterator[list]:
    yield ['Opening and counting a list of 8,142 classes', 'seconds', 'peak MB']
    for lines in (437_000, 4_370_000):
        labels = np.random.default_rng(0).integers(8142, size=lines).tolist()
        paths = [f'train_val2018/Plantae/{label}/{row:032x}.jpg' for row, label in enumerate(labels)]
        (scratch / 'iNaturalist18_train.txt').write_text('\n'.join(map('{} {}'.format, paths, labels)))
        for path in (scratch / paths[row] for row in (0, lines // 2, -1)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        del paths, labels
        start = time.perf_counter()
        np.bincount(labels_of(INaturalist2018(str(scratch))))
        seconds = time.perf_counter() - start
        tracemalloc.start()
        np.bincount(labels_of(INaturalist2018(str(scratch))))
        yield [f'{lines:,} lines', f'{seconds:.2f}', tracemalloc.get_traced_memory()[1] >> 20]
        tracemalloc.stop()


def large_pool(scratch: Path) -> Path:
    path = scratch / 'pool.npy'
    if not path.exists():
        np.save(path, np.random.default_rng(0).integers(256, size=(300_000, 32, 32, 3), dtype=np.uint8))
    return path


def pool_memory(cfg: Config, scratch: Path) -> Iterator[list]:
    """The default path needs no workers for this pool, so it is read image by image here."""
    cfg.speed.batched_input, cfg.train_dataloader.num_workers = False, 4
    before = set(psutil.Process().children())
    loader = _runner(cfg, scratch).train_dataloader
    for _ in loader:
        pass
    workers = set(psutil.Process().children()) - before
    pool = large_pool(scratch)
    maps = [entry for worker in workers for entry in worker.memory_maps()]
    yield ['A 300,000-image .npy pool, after an epoch', 'MB']
    yield ['the file', pool.stat().st_size >> 20]
    yield [
        f'written by each of {len(workers)} workers',
        sum(entry.private_dirty for entry in maps) // len(workers) >> 20,
    ]
