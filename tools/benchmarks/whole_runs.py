"""Whole epochs and evaluations, each in its own process through mmpretrain's scripts."""

import contextlib
import copy
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import mmpretrain
import psutil
import torch
from mmengine.config import Config
from setups import stock
from stopwatch import MARK

HERE = Path(__file__).resolve().parent
HOST_TOOLS = Path(mmpretrain.__file__).parent / '.mim' / 'tools'
COLUMNS = ['images/s', 'x best stock', 'first step, s', 'peak MB']


def _memory(process: psutil.Process) -> int:
    """Of it and its workers, with shared pages counted once."""
    with contextlib.suppress(psutil.Error):
        infos = [member.memory_full_info() for member in (process, *process.children(recursive=True))]
        return sum(getattr(info, 'pss', info.uss) for info in infos)
    return 0


class Unfinished(RuntimeError):
    def __init__(self, reason: str, output: str) -> None:
        super().__init__(reason)
        self.output = output


def run_within(command: list[str], scratch: Path, limit: float) -> tuple[str, int]:
    """Its output and peak memory. It ends, with its workers, at the limit or once the stopwatch has spoken."""
    paths = [str(HERE), str(HERE.parents[1]), *filter(None, [os.environ.get('PYTHONPATH')])]
    env = dict(os.environ, PYTHONPATH=os.pathsep.join(paths))
    deadline, peak, log = time.monotonic() + limit, 0, scratch / 'output.log'
    with log.open('w') as output:
        process = psutil.Popen(command, env=env, stdout=output, stderr=subprocess.STDOUT, start_new_session=True)
    try:
        while (code := process.poll()) is None and MARK not in log.read_text() and time.monotonic() < deadline:
            peak = max(peak, 0 if limit < math.inf else _memory(process))  # a look would slow a short run
            time.sleep(0.1 if limit < math.inf else 2)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(psutil.TimeoutExpired):
            process.wait(2)
    if code != 0 and MARK not in log.read_text():
        raise Unfinished(f'over {limit:.0f} s' if code is None else 'failed', log.read_text())
    return log.read_text(), peak


def measure(
    script: Path, cfg: Config, scratch: Path, *arguments: str, limit: float = math.inf, **stopwatch: float
) -> list[float]:
    cfg = copy.deepcopy(cfg)
    cfg.update(work_dir=tempfile.mkdtemp(dir=scratch), val_cfg=None, val_dataloader=None, val_evaluator=None)
    cfg.custom_imports.imports.append('stopwatch')
    cfg.custom_hooks.append(dict(type='Stopwatch', **stopwatch))
    cfg.dump(scratch / 'config.py')
    start = time.time()
    output, peak = run_within([sys.executable, str(script), str(scratch / 'config.py'), *arguments], scratch, limit)
    result = json.loads(output.partition(MARK)[2].splitlines()[0])
    return [result['rate'], result['first_step'] - start, peak >> 20]


def _compare(script: Path, cfg: Config, scratch: Path, *arguments: str) -> tuple[dict[str, list[float]], Config]:
    """Stock with each worker count, and ours. Also gives the fastest stock config."""
    cores = os.cpu_count() or 1
    worker_counts = {min(cores, 4), min(cores, 16)} | (set() if torch.cuda.is_available() else {0})
    configs = {f'stock, {n} workers': stock(cfg, n) for n in sorted(worker_counts)}
    results = {name: measure(script, config, scratch, *arguments) for name, config in configs.items()}
    best = configs[max(results, key=lambda name: results[name][0])]
    return {**results, 'mmlt': measure(script, cfg, scratch, *arguments)}, best


def _rows(work: str, results: dict[str, list[float]]) -> Iterator[list]:
    baseline = max(figures[0] for name, figures in results.items() if name.startswith('stock'))
    yield [work, *COLUMNS]
    for name, (rate, *rest) in results.items():
        yield [name, rate, f'{rate / baseline:.2f}', *rest]


def training(work: str, cfg: Config, scratch: Path, with_compile: bool) -> Iterator[list]:
    script = HOST_TOOLS / 'train.py'
    results, best = _compare(script, cfg, scratch)
    results['bare loop'] = measure(HERE / 'bare_loop.py', cfg, scratch)
    amp = ['--amp'] if torch.cuda.is_available() else []
    if amp:
        results['stock --amp'] = measure(script, best, scratch, *amp)
    if with_compile:
        compiled = copy.deepcopy(cfg)
        compiled.speed.compile = 'reduce-overhead' if torch.cuda.is_available() else True
        results['mmlt, speed.compile'] = measure(script, compiled, scratch)
        best.compile = True
        results[' '.join(['stock', *amp, 'compile'])] = measure(script, best, scratch, *amp)
    return _rows(work, results)


def untrained_weights(cfg: Config) -> dict:
    weights = mmpretrain.get_model(cfg).state_dict()
    if 'head.feature_mean' in weights:  # TDEHead refuses to test without one
        weights['head.feature_mean'].fill_(1)
    return weights


def evaluation(work: str, cfg: Config, scratch: Path) -> Iterator[list]:
    checkpoint = scratch / 'untrained.pth'
    torch.save(untrained_weights(cfg), checkpoint)
    return _rows(work, _compare(HOST_TOOLS / 'test.py', cfg, scratch, str(checkpoint))[0])
