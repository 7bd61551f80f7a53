"""``mmlt inspect``."""

import csv
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..analysis.inspection import Inspection, inspect_folder
from ..analysis.plots import distribution_plot
from ..datasets.files.ambiguous import Ambiguous
from ..datasets.files.data_folder import DataFolder
from ..datasets.files.faults import describe_faults
from ..datasets.files.opening import Options, open_folder, source_of
from ..datasets.files.summary import summary
from ..errors import UsageError
from ..prior import describe_groups
from ..text import printable, spreadsheet_text, table

_CLASSES_SHOWN = 24
_BAR_WIDTH = 30


def inspect(
    data: str,
    out: str,
    label: str | None = None,
    group: str | None = None,
    exclude: Sequence[str] = (),
    skip_bad: bool = False,
) -> None:
    named = [('--label', label), ('--group', group), *(('--exclude', pattern) for pattern in exclude)]
    options = [part for option, value in named if value for part in (option, value)]
    try:
        folder = open_folder(source_of(data, label, group, exclude), Options(skip_bad=True))
    except Ambiguous as error:
        if not error.option:
            raise
        raise UsageError(f'{error}\n  {_command("inspect", data, *options, *error.option)}') from error
    found = inspect_folder(folder)
    split, counts = next(iter(found.counts.items()))
    print(summary(folder), _class_table(found), sep='\n\n')
    print(f'\n{counts.sum():,} {split} images in {len(counts):,} classes: {describe_groups(counts)}')
    print(f'Imbalance ratio (largest class / smallest): {counts.max() / counts[counts > 0].min():.1f}')
    print(_describe_sizes(found.sizes))
    if folder.draw:
        print('There is no val or test split, so training will hold out a fifth of each class.')
    elif not folder.has_own_validation:
        print('One split serves as both val and test, so nothing will be tuned on it.')
    for note in found.leak_notes:
        print(note)
    for title, items in found.problems.items():
        print(f'\n{describe_faults({title: items})}')
    if not found.problems:
        print('No problems found.')
    _write_files(found, Path(out))
    print(f'\nEvery class, every problem and the plot are in {printable(out)}')
    options += ['--skip-bad'] * (skip_bad or bool(folder.faults))
    if 'train' not in found.counts:
        print(f'There is no train split. To train on the {split} images, less a fifth:')
        data = _as_training_data(folder, split, data)
    else:
        print('Correct the bad rows and files, or train without them:' if folder.faults else 'Train with:')
    print(f'  {_command("train", "finetune", "--data", data, *options)}')


def _command(*parts: str) -> str:
    return printable(shlex.join(['mmlt', *parts]))


def _as_training_data(folder: DataFolder, split: str, data: str) -> str:
    """A label file that is named itself is for training, and so is a folder of class folders."""
    entries = folder.entries[split]
    source = entries[0].source
    place = source.path if source else os.path.commonpath([entry.path for entry in entries])
    return str(Path(data, folder.layout.tree.relative(str(place))))


def _describe_sizes(sizes: np.ndarray) -> str:
    def size(row: np.ndarray) -> str:
        return f'{row[1]} × {row[0]}'

    ordered = sizes[np.argsort(sizes.astype(np.int64).prod(axis=1), kind='stable')]
    if (ordered == ordered[0]).all():
        return f'Image size (width × height): all {size(ordered[0])}'
    shapes = sizes[:, 1] / sizes[:, 0]
    return (
        f'Image sizes (width × height): from {size(ordered[0])} to {size(ordered[-1])}, '
        f'median {size(ordered[len(ordered) // 2])}\n'
        f'Shapes: {(shapes > 1).sum():,} wide, {(shapes == 1).sum():,} square, {(shapes < 1).sum():,} tall; '
        f'width / height from {shapes.min():.2f} to {shapes.max():.2f}'
    )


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
