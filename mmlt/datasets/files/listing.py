"""Image paths and labels in a few flat arrays, which forked workers share without copying."""

import os
from collections.abc import Sequence

import numpy as np


class Listing:
    """Labelled image paths.

    Args:
        source: the list or table that they came from, with ``lines`` their line numbers in it.
        prefix: what goes before every path, kept once.
    """

    def __init__(
        self,
        paths: Sequence[str],
        labels: Sequence[int] | np.ndarray,
        source: str = '',
        lines: Sequence[int] = (),
        prefix: str = '',
    ) -> None:
        self._text = os.fsencode('\0'.join([*paths, '']))
        ends = np.flatnonzero(np.frombuffer(self._text, np.uint8) == 0)[: len(paths)]
        self._spans = np.stack([np.append(0, ends + 1)[:-1], ends], axis=1)
        self.labels = np.asarray(labels, dtype=np.int64)
        #: Where each image stood before any subset was taken.
        self.rows = np.arange(len(paths))
        self._source, self._prefix = source, prefix
        self._lines = np.asarray(lines, dtype=np.int64) if source else np.zeros(len(paths), np.int64)

    def __len__(self) -> int:
        return len(self.labels)

    def path(self, index: int) -> str:
        start, end = self._spans[index]
        return self._prefix + os.fsdecode(self._text[start:end])

    def listed_at(self, index: int) -> str:
        return f'{self._source}, line {self._lines[index]}' if self._source else ''

    def subset(self, rows: np.ndarray) -> 'Listing':
        part = Listing([], [])
        part._text, part._source, part._prefix = self._text, self._source, self._prefix
        part._spans, part.labels, part._lines = self._spans[rows], self.labels[rows], self._lines[rows]
        part.rows = self.rows[rows]
        return part
