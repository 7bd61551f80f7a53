"""``mmlt rebalance``."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..analysis import write_run
from ..analysis.corrections import CORRECTIONS
from ..analysis.model import find_run
from ..analysis.rebalance import AS_TRAINED, compare, test_means
from ..analysis.target_shares import read_target_shares
from ..datasets.splits import leak_note
from ..errors import UsageError
from ..evaluation.scores import describe_means
from ..prior import shares
from ..progress import say
from ..text import table
from .runs import open_run, prepare_for_use

_SCORES = ('top1', 'many', 'medium', 'few', 'ece')


def rebalance(
    source: str,
    checkpoint: str | None,
    work_dir: str | None,
    data: dict[str, Any],
    target_shares: str | None,
    methods: Sequence[str] | None,
) -> None:
    if unknown := set(methods or ()) - CORRECTIONS.keys():
        raise UsageError(f'There is no method {min(unknown)!r}. Choose from {", ".join(CORRECTIONS)}.')
    corrections = [correction for name, correction in CORRECTIONS.items() if not methods or name in methods]
    paths = find_run(source, checkpoint)
    name = Path(source).resolve().name if Path(source).is_dir() else Path(source).stem
    folder = Path(work_dir or f'work_dirs/{name}-rebalanced')
    write_run.check_destination(folder, paths)
    run = open_run(*paths, data)
    target = read_target_shares(Path(target_shares), run.classes) if target_shares else shares(np.ones(run.num_classes))
    candidates, chosen, how = compare(run, target, corrections)

    goal = 'at target' if target_shares else 'balanced'
    rows: list[list] = [['', 'method', 'setting', f'val {goal}', f'test {goal}', *_SCORES]]
    for candidate in candidates:
        scores = map(candidate.test.get, ('target', *_SCORES))
        rows.append(['*' * (candidate is chosen), candidate.method, candidate.setting, candidate.validation, *scores])
    print(f'{table(rows)}\n\n* {how}')
    print(f'With 95% intervals: {describe_means(test_means(run, chosen.head))}')
    if note := leak_note(run.dataset('test'), run.record):
        print(note)
    left = run.prior_left_at_test if chosen.method == AS_TRAINED else target
    if aside := write_run.write_run(run, chosen.head, left, folder):
        say(f'The earlier run in {folder} is now in {aside}')
    prepare_for_use(folder)
    print(f'Wrote {folder}. Check it with:\n  {shlex.join(["mmlt", "test", str(folder)])}')
