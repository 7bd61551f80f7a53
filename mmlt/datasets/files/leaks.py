"""The images of a user's own evaluation split that training gives away."""

from collections.abc import Sequence

import numpy as np

from .checked import Images
from .look_alikes import has_look_alike

COPY, LOOK_ALIKE, GROUP_MATE = 'a copy', 'a look-alike', 'a --group mate'


def find_leaks(training: Images, scored: Images) -> dict[int, tuple[str, str]]:
    """For each such row of ``scored``: how it leaks, and the path of the training image."""
    both, start = Images.together([training, scored]), len(training.labels)
    alike = has_look_alike(both.facts, both.labels, np.arange(len(both.labels)) < start)[start:].tolist()
    by_digest = dict(zip(training.digests.tolist(), training.paths))
    by_group = {entry.group: entry.path for entry in training.entries if entry.group}
    found = {}
    for row, (entry, digest) in enumerate(zip(scored.entries, scored.digests.tolist())):
        if digest in by_digest:
            found[row] = COPY, by_digest[digest]
        elif entry.group in by_group:
            found[row] = GROUP_MATE, by_group[entry.group]
        elif alike[row] >= 0:
            found[row] = LOOK_ALIKE, training.entries[alike[row]].path
    return found


def describe_leaks(kinds: Sequence[str], count: int, split: str) -> str:
    if not kinds:
        return ''
    how = ' or '.join(kind for kind in (COPY, LOOK_ALIKE, GROUP_MATE) if kind in kinds)
    return f'{len(kinds):,} of the {count:,} {split} images have {how} in training, so the score may be too high.'
