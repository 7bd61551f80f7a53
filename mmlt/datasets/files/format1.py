"""The splits on which a checkpoint of format 1 was trained and scored. It has no digests to tell them by."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...errors import UsageError
from .classes import UNKNOWN
from .columns import SEVERAL
from .hold_out import quotas
from .label_file import Entry
from .layout import Layout
from .names import normal_name

_SPLIT_NAMES = {'train': 'train', 'val': 'val', 'valid': 'val', 'validation': 'val', 'test': 'test'}


class OtherImages(UsageError):
    """The hold-out cannot be drawn again, since these are not the images of the run."""


def _lot(path: str) -> int:
    name = os.fsencode(path.rpartition('/')[2])
    return int.from_bytes(hashlib.blake2b(name, digest_size=7).digest(), 'big')


def hold_out_by_name(paths: list[str], labels: np.ndarray) -> np.ndarray:
    order = np.lexsort((np.array(list(map(_lot, paths))), labels))
    counts = np.bincount(labels)
    rank = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    held = np.zeros(len(labels), bool)
    held[order] = rank < np.repeat(quotas(counts), counts)
    return held


def _as_read_then(layout: Layout) -> dict[str, list[Entry]]:
    """Format 1 looked at the top level alone, for a few names, and knew no split column."""
    top = layout.tree.top
    tables = [file for file in layout.files if file.how and file.path.suffix.lower() in ('.csv', '.tsv', '.txt')]
    tables = [file for file in tables if str(file.path.parent) == top.path or layout.is_file]
    splits = {}
    for name, folder in () if layout.is_file else top.folders.items():
        if split := _SPLIT_NAMES.get(name.lower()):
            splits[split] = _class_folders(folder.folders)
    for file in () if layout.is_file else tables:
        if split := _SPLIT_NAMES.get(file.path.stem.lower()):
            splits[split] = file.entries
    if not splits:
        tables = [t for t in tables if layout.is_file or not t.is_list or t.path.stem.lower() in ('labels', 'list')]
        splits['train'] = tables[0].entries if tables else _class_folders(top.folders)
    return {
        split: [Entry(e.path, (e.name or '').removeprefix(SEVERAL), split, e.source, e.line, '', e.fault) for e in rows]
        for split, rows in splits.items()
    }


def _class_folders(folders: dict) -> list[Entry]:
    return [
        Entry(path, normal_name(name), None)
        for name, folder in folders.items()
        for path in sorted(folder.all_images(), key=lambda path: Path(path).parts)
    ]


def format1_splits(
    layout: Layout, label_of: Callable[[Entry], int], class_counts: np.ndarray | None
) -> tuple[dict[str, list[Entry]], bool] | None:
    """The run's own splits and whether they were drawn, or None for other data that is safe to read as it is."""
    then = _as_read_then(layout)
    training = then.get('train', [])
    labels = np.array(list(map(label_of, training)), np.int64)
    is_drawn = then.keys() == {'train'}
    if len(labels) and labels.min() >= 0 and all(then.values()):
        held = hold_out_by_name([entry.path for entry in training], labels) if is_drawn else np.zeros(len(labels), bool)
        counts = np.bincount(labels[~held], minlength=0 if class_counts is None else len(class_counts))
        if class_counts is None or np.array_equal(counts, class_counts):
            if is_drawn:
                then = {
                    name: [training[row] for row in np.flatnonzero(rows)]
                    for name, rows in (('train', ~held), ('test', held))
                }
            return then, is_drawn
    scored = {entry.path for split in ('val', 'test') for entry in layout.entries.get(split, ())}
    could_be_trained = {entry.path for entry, label in zip(training, labels) if label >= 0}
    if scored and ('train' not in layout.entries or not is_drawn or scored.isdisjoint(could_be_trained)):
        return None
    renamed = ' If a class was renamed, give --class-pairs FILE.' * bool((labels == UNKNOWN).any())
    raise OtherImages(
        f'This checkpoint has format 1, which held images out by file name, and {layout.source.path} no longer has the '
        'images that it was trained with. So training images could be scored. Restore the folder, or put images '
        f'that the model has not seen in DIR/test and pass --data DIR, or train again.{renamed}'
    )
