"""A test split for data that has none."""

from collections import defaultdict

import numpy as np

HELD_OUT_SHARE = 0.2


def quotas(counts: np.ndarray) -> np.ndarray:
    """A fifth of each class, rounded up, that always leaves the class a training image."""
    return np.minimum(np.ceil(counts * HELD_OUT_SHARE - 1e-9), counts - 1).astype(np.int64)


def hold_out(labels: np.ndarray, groups: np.ndarray, lots: np.ndarray, barred: np.ndarray | None = None) -> np.ndarray:
    """A mask of about a fifth of each class, in whole groups that have no ``barred`` row.

    Groups are drawn in the order of their lowest lot. With digests as lots, the draw survives renamed and moved
    files, and a new image moves few others across. The rarest class draws first, as it has the least choice.
    """
    counts = np.bincount(labels)
    contents: dict[int, dict[int, int]] = defaultdict(dict)
    order = np.argsort(lots, kind='stable')
    for group, label in zip(groups[order].tolist(), labels[order].tolist()):
        contents[group][label] = contents[group].get(label, 0) + 1
    groups_of = defaultdict(list)
    for group, sizes in contents.items():
        for label in sizes:
            groups_of[label].append(group)
    total, quota, held = counts.tolist(), quotas(counts).tolist(), [0] * len(counts)
    drawn: set[int] = set()
    closed = set() if barred is None else set(groups[barred].tolist())

    def cost(group: int) -> float:
        """How much further the group would take its classes from their quotas."""
        if group in closed or any(held[label] + size == total[label] for label, size in contents[group].items()):
            return np.inf
        return sum(
            (abs(held[label] + size - quota[label]) - abs(held[label] - quota[label])) / total[label]
            for label, size in contents[group].items()
        )

    def draw(group: int) -> None:
        drawn.add(group)
        closed.add(group)
        for label, size in contents[group].items():
            held[label] += size

    for label in sorted(groups_of, key=total.__getitem__):
        for group in groups_of[label]:
            if held[label] < quota[label] and cost(group) < 0:
                draw(group)
        # A class whose groups are all large still gets a score, unless that takes most of its images.
        nearest = min(groups_of[label], key=cost) if not held[label] else None
        if nearest is not None and cost(nearest) < np.inf and 2 * contents[nearest][label] <= total[label]:
            draw(nearest)
    return np.isin(groups, list(drawn))
