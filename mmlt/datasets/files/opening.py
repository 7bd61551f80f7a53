"""Open a data folder once for all the data sets of a process, and again when any of its files changes."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mmengine.dist import is_main_process

from ...host.safe_loading import peek
from ...record import RunRecord
from . import cache
from .classes import Classes
from .data_folder import DataFolder
from .faults import describe_faults
from .format1 import OtherImages
from .layout import Layout, Source
from .names import name_key
from .summary import summary

#: In the data set's ``metainfo``, and so in checkpoints that were trained without mmlt's runner and hooks.
DRAWN_BY_CONTENT = 'drawn_by_content'


def source_of(path: str | Path, label: str | None, group: str | None, exclude: str | Sequence[str]) -> Source:
    patterns = (exclude,) if isinstance(exclude, str) else tuple(exclude or ())
    label, group = (None if title is None else str(title) for title in (label, group))
    return Source(os.path.abspath(Path(path).expanduser()), label, group, patterns)  # noqa: PTH100


class Options(NamedTuple):
    """Those of ``UserImages`` that apply to a layout once it is read."""

    classes: tuple[str, ...] = ()
    skip_bad: bool = False
    class_pairs: str | None = None
    checkpoint: str | None = None
    started_from: str | None = None


class _Opened:
    def __init__(self, source: Source, options: Options) -> None:
        self._source, self._options = source, options
        started = time.time_ns()
        layout = Layout(source)
        tree, listed = layout.tree, [entry.path for file in layout.files for entry in file.entries]
        named = map(str, filter(None, (source.path, tree.root, layout.names_file, *options[2:], *listed)))
        self._watched = list({*tree.visited, *tree.images, *tree.others, *named})
        self._stamps = cache.stamps(self._watched, started)
        self.folder = _folder(layout, options)

    def serves(self, source: Source, options: Options) -> bool:
        # Naming the classes that the folder gave changes nothing.
        if source != self._source or options not in (
            self._options,
            self._options._replace(classes=self.folder.classes),
        ):
            return False
        return cache.UNSETTLED not in self._stamps and np.array_equal(self._stamps, cache.stamps(self._watched))


def _folder(layout: Layout, options: Options) -> DataFolder:
    classes, skip_bad, pairs, checkpoint, started_from = options
    if not (checkpoint or started_from):
        return DataFolder(layout, classes, skip_bad, pairs)
    record, has_no_record = _record_in(checkpoint or str(started_from))
    if checkpoint:
        classes = record.classes or classes
        return DataFolder(layout, classes, skip_bad, pairs, None if has_no_record else record)
    # A new run on the same classes is a second stage. On others, the first model is only a pretrained network.
    own = Classes(layout, classes, pairs).names
    if sorted(map(name_key, own)) != sorted(map(name_key, record.classes)):
        return DataFolder(layout, classes, skip_bad, pairs, earlier=replace(record, version=0))
    if record.version == 1:
        with suppress(OtherImages):
            return DataFolder(layout, classes or record.classes, skip_bad, pairs, record)
        layout.notes.append(f'{started_from} has format 1, and does not say whether it was trained on these images.')
    return DataFolder(layout, classes or record.classes, skip_bad, pairs, earlier=record)


def _record_in(checkpoint: str) -> tuple[RunRecord, bool]:
    """Also whether it was trained on data as it is read today, but by the host alone, which writes no record."""
    contents = peek(checkpoint)
    record, meta = RunRecord.of(contents), contents.get('meta') or {}
    if record.version == 0 and DRAWN_BY_CONTENT in (meta.get('dataset_meta') or {}):
        return record, True
    if record.version == 0 and "'UserImages'" in str(meta.get('cfg')):
        record = replace(record, version=1)
    return record, False


_last: list[_Opened] = []
_said: set[str] = set()


def open_folder(source: Source, options: Options) -> DataFolder:
    if not (_last and _last[0].serves(source, options)):
        _last.clear()
        _last.append(_Opened(source, options))
    return _last[0].folder


def announce(folder: DataFolder) -> None:
    """On standard error, since the host's logger may be quiet or not made yet."""
    texts = [] if folder.is_announced else [summary(folder)]
    folder.is_announced = True
    texts += [describe_faults({f'Skipped. {heading}': items}) for heading, items in folder.faults.items()]
    # The data may be read before the ranks have met.
    is_first = is_main_process() and os.environ.get('RANK', os.environ.get('SLURM_PROCID', '0')) == '0'
    for text in texts:
        if text not in _said and is_first:
            print(text, file=sys.stderr, flush=True)
        _said.add(text)
