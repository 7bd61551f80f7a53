"""``mmlt rebalance``."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from mmengine.config import Config

from ..analysis import export
from ..analysis.rebalance import AS_TRAINED, compare
from ..analysis.run import Run, find_run
from ..analysis.target_shares import read_target_shares
from ..engine.stored_counts import read_classes
from ..host.safe_loading import load_from_disk
from ..prior import shares
from ..text import table
from .overrides import import_mmlt, use_data

_SCORES = ('top1', 'many', 'medium', 'few', 'ece')


def open_run(config: Path, checkpoint: Path, data: str | None) -> Run:
    cfg = Config.fromfile(config)
    import_mmlt(cfg)
    stored = load_from_disk(str(checkpoint))
    if data:
        use_data(cfg, data, read_classes(stored))
    return Run(cfg, checkpoint, stored)


def rebalance(
    source: str,
    checkpoint: str | None,
    work_dir: str | None,
    data: str | None,
    target_shares: str | None,
    methods: Sequence[str],
) -> None:
    paths = find_run(source, checkpoint)
    name = Path(source).resolve().name if Path(source).is_dir() else Path(source).stem
    folder = Path(work_dir or f'work_dirs/{name}-rebalanced')
    export.check_destination(folder, paths)
    run = open_run(*paths, data)
    target = read_target_shares(Path(target_shares), run.classes) if target_shares else shares(np.ones(run.num_classes))
    candidates, chosen, how = compare(run, target, methods)

    goal = 'at target' if target_shares else 'balanced'
    rows: list[list] = [['', 'method', 'setting', f'val {goal}', f'test {goal}', *_SCORES]]
    for candidate in candidates:
        scores = map(candidate.test.get, ('target', *_SCORES))
        rows.append(['*' * (candidate is chosen), candidate.method, candidate.setting, candidate.validation, *scores])
    print(f'{table(rows)}\n\n* {how}')
    unchanged = chosen.method == AS_TRAINED
    export.write_run(run, chosen.head, run.prior_left_at_test if unchanged else target, folder)
    files = (str(folder / export.CONFIG), str(folder / export.CHECKPOINT))
    print(f'Wrote {folder}. Check it with:\n  {shlex.join(["mmlt", "test", *files])}')
