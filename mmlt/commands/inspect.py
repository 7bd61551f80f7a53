"""``mmlt inspect``."""

import csv
import shlex
from pathlib import Path

import numpy as np

from ..analysis.inspection import UNREADABLE, Inspection, inspect_folder
from ..analysis.plots import distribution_plot
from ..datasets.files.data_folder import DataFolder
from ..prior import describe_groups
from ..text import printable, spreadsheet_text, table

_CLASSES_SHOWN = 24
_PROBLEMS_SHOWN = 5
_BAR_WIDTH = 30


def inspect(data: str, out: str) -> None:
    folder = DataFolder(data)
    found = inspect_folder(folder)
    split, counts = next(iter(found.counts.items()))
    groups = describe_groups(counts)
    print(_class_table(found))
    print(f'\n{counts.sum():,} {split} images in {len(counts):,} classes: {groups}')
    print(f'Imbalance ratio (largest class / smallest): {counts.max() / counts[counts > 0].min():.1f}')
    if list(found.counts) == ['train']:
        print('There is no val or test split, so training will hold out a fifth of each class.')
    elif not folder.has_own_validation:
        print('One split serves as both val and test, so nothing will be tuned on it.')
    for title, items in found.problems.items():
        print(f'\n{title}: {len(items):,}', *map(printable, items[:_PROBLEMS_SHOWN]), sep='\n  ')
    if not found.problems:
        print('No problems found.')
    _write_files(found, Path(out))
    print(f'\nEvery class, every problem and the plot are in {out}')
    if 'train' not in found.counts:
        print('Add a train split, then train with:')
    else:
        print('Fix the unreadable files, then train with:' if UNREADABLE in found.problems else 'Train with:')
    print(f'  mmlt train finetune --data {shlex.quote(data)}')


def _class_table(found: Inspection) -> str:
    counts = next(iter(found.counts.values()))
    order = np.argsort(-counts, kind='stable')
    # Of many classes, an even pick from largest to smallest still shows the shape.
    ranks = np.unique(np.linspace(0, len(order) - 1, _CLASSES_SHOWN).round().astype(int))
    rows: list[list] = [['rank', 'class', *found.counts, '']]
    for rank, label in zip(ranks, order[ranks]):
        bar = '#' * int(np.ceil(_BAR_WIDTH * counts[label] / counts.max()))
        rows.append([rank + 1, found.classes[label][:40], *(sizes[label] for sizes in found.counts.values()), bar])
    return table(rows)


def _write_files(found: Inspection, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    distribution_plot(found.counts).savefig(out / 'distribution.png', dpi=130)
    with (out / 'distribution.csv').open('w', encoding='utf-8-sig', errors='backslashreplace', newline='') as file:
        rows = zip(map(spreadsheet_text, found.classes), *found.counts.values())
        csv.writer(file).writerows([['class', *found.counts], *rows])
    lines = [f'{title}: {printable(item)}\n' for title, items in found.problems.items() for item in items]
    (out / 'problems.log').write_text(''.join(lines), encoding='utf-8')
