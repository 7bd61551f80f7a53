"""Find what is wrong with a pool before the first step."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..errors import UsageError
from ..text import printable
from .digests import digest
from .files.facts import read_facts
from .pools import DatasetPool, Pool, in_colour
from .wrappers import lists_its_images

_SHOWN = 5


def check_pool(pool: Pool, scored: Sequence[Any]) -> None:
    """Refuse a pool with files that cannot be read, or with images of the ``scored`` data sets."""
    files = pool.paths()
    facts, faults = read_facts(files, f'pool {files[:1]}')
    if faults:
        listed = '\n  '.join(map(printable, list(faults.values())[:_SHOWN]))
        raise UsageError(f"{len(faults):,} of the pool's files cannot be used:\n  {listed}")
    for images in map(DatasetPool, filter(lists_its_images, scored)):
        if shared := _with_same_pixels(pool, images, *_suspects(pool, facts, images)):
            first = files[shared[0]] if files else f'number {shared[0]}'
            raise UsageError(
                f"{len(shared):,} of the pool's images are also validation or test images, such as {first}. "
                'Training on them would change the score. Take them out of the pool.'
            )


def _suspects(pool: Pool, facts: np.ndarray, scored: Pool) -> tuple[Iterable[int], Iterable[int]]:
    """The rows of each that are worth decoding again."""
    if len(facts) and (files := scored.paths()):
        ours, theirs = map(_looks, (facts, read_facts(files, f'scored {files[:1]}')[0]))
        return np.flatnonzero(np.isin(ours, theirs)).tolist(), np.flatnonzero(np.isin(theirs, ours)).tolist()
    # Images in memory have one size.
    return (range(len(pool)), range(len(scored))) if pool[0].shape[:2] == scored[0].shape[:2] else ((), ())


def _looks(facts: np.ndarray) -> list[int]:
    return [digest(row['size'].tobytes() + row['thumbnail'].tobytes()) for row in facts]


def _with_same_pixels(pool: Pool, scored: Pool, pool_rows: Iterable[int], scored_rows: Iterable[int]) -> list[int]:
    """A copy that was saved again has other bytes."""
    known = {digest(in_colour(scored[row]).tobytes()) for row in scored_rows}
    return [row for row in pool_rows if digest(in_colour(pool[row]).tobytes()) in known]
