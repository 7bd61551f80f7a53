"""Open a data folder once for all the data sets of a process, and again when any of its files changes."""

import os
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from mmengine.dist import is_main_process

from ...host.safe_loading import peek
from ...record import RunRecord
from . import cache
from .data_folder import DataFolder, describe_faults
from .layout import Layout, Source
from .summary import summary

#: In the data set's ``metainfo``, and so in checkpoints that were trained without mmlt's runner and hooks.
DRAWN_BY_CONTENT = 'drawn_by_content'


def source_of(path: str | Path, label: str | None, group: str | None, exclude: str | Sequence[str]) -> Source:
    patterns = (exclude,) if isinstance(exclude, str) else tuple(exclude or ())
    label, group = (None if title is None else str(title) for title in (label, group))
    return Source(os.path.abspath(Path(path).expanduser()), label, group, patterns)  # noqa: PTH100


class _Opened:
    def __init__(self, options: tuple) -> None:
        source, classes, skip_bad, class_pairs, checkpoint = self._options = options
        started = time.time_ns()
        layout = Layout(source)
        listed = [entry.path for file in layout.files for entry in file.entries if entry.path]
        tree, named = layout.tree, (source.path, layout.tree.root, layout.names_file, class_pairs, checkpoint)
        self._watched = list(
            {*tree.visited, *tree.images, *tree.others, *listed, *(str(path) for path in named if path)}
        )
        self._stamps = cache.stamps(self._watched, started)
        record, classes = _followed(checkpoint, classes) if checkpoint else (None, classes)
        self.folder = DataFolder(layout, classes, skip_bad, class_pairs, record)

    def serves(self, options: tuple) -> bool:
        """Naming the classes that the folder gave changes nothing."""
        classes = options[1] or None
        is_same = options[:1] + options[2:] == self._options[:1] + self._options[2:]
        is_same = is_same and (classes == self._options[1] or classes == self.folder.classes)
        return (
            is_same
            and cache.UNSETTLED not in self._stamps
            and np.array_equal(self._stamps, cache.stamps(self._watched))
        )


def _followed(checkpoint: str, classes: tuple[str, ...] | None) -> tuple[RunRecord | None, tuple[str, ...] | None]:
    """A config without mmlt's runner and hooks writes no record, but the checkpoint shows which mmlt read its data."""
    contents = peek(checkpoint)
    record, meta = RunRecord.of(contents), contents.get('meta') or {}
    if record.version == 0 and DRAWN_BY_CONTENT in (meta.get('dataset_meta') or {}):
        return None, record.classes
    if record.version == 0 and "'UserImages'" in str(meta.get('cfg')):
        return replace(record, version=1), classes
    return record, classes


_last: list[_Opened] = []
_said: set[str] = set()


def open_folder(
    source: Source,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
    class_pairs: str | None = None,
    checkpoint: str | None = None,
) -> DataFolder:
    options = (source, tuple(classes) if classes else None, skip_bad, class_pairs, checkpoint)
    if not (_last and _last[0].serves(options)):
        _last.clear()
        _last.append(_Opened(options))
    return _last[0].folder


def announce(folder: DataFolder) -> None:
    """On standard error, since the host's logger may be quiet or not made yet."""
    texts = [] if folder.is_announced else [summary(folder)]
    folder.is_announced = True
    texts += [describe_faults({f'Skipped. {heading}': items}) for heading, items in folder.faults.items()]
    for text in texts:
        if text not in _said and is_main_process():
            print(text, file=sys.stderr, flush=True)
        _said.add(text)
