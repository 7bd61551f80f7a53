"""Find images that show the same thing: another exposure, the next frame, a resized copy.

Thumbnails are compared by the correlation of their edges. Brightness alone would also join all pictures of a dark
thing on a light ground. Each edge counts by its square root, so that one strong outline does not decide.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

#: Images this alike are always kept together, and count as a leak between a user's own splits.
SAME = 0.95
#: Such links chain, so they join groups only up to a tenth of their class.
ALIKE = 0.6
_LARGEST_SHARE, _ALWAYS_ALLOWED = 0.1, 12
_NEIGHBOURS = 6
#: Every pair of a class up to this size is compared. In a larger one, those that share a leaf of a random tree.
_ALL_PAIRS = 6000
_LEAF, _TREES = 1024, 6


def _edges(thumbnails: np.ndarray) -> np.ndarray:
    """Unit vectors, or zero for a blank image."""
    pixels = thumbnails.astype(np.float32)
    steps = np.concatenate([np.diff(pixels, axis=axis).reshape(len(pixels), -1) for axis in (1, 2)], axis=1)
    steps = np.copysign(np.sqrt(np.abs(steps)), steps)
    steps -= steps.mean(axis=1, keepdims=True)
    return steps / np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1e-6)


def _leaves(vectors: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Halve along the direction in which a sample varies most, which seldom runs between two close images."""
    if len(rows) <= _LEAF:
        yield rows
        return
    sample = vectors[random.choice(rows, 64, replace=False)]
    sample -= sample.mean(axis=0)
    direction = sample[0]
    for _ in range(3):
        direction = (sample @ direction) @ sample
    heights = np.concatenate([vectors[part] @ direction for part in np.array_split(rows, len(rows) // _LEAF)])
    for half in np.array_split(rows[np.argsort(heights, kind='stable')], 2):
        yield from _leaves(vectors, half, random)


def _comparisons(thumbnails: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Some rows, those that they are compared with, and the likeness of each pair."""
    rows = np.arange(len(thumbnails))
    parts = np.split(rows, range(_LEAF, len(rows), _LEAF))
    vectors = np.empty((len(rows), _edges(thumbnails[:1]).shape[1]), np.float32)
    for part in parts:
        vectors[part] = _edges(thumbnails[part])
    if len(rows) <= _ALL_PAIRS:
        yield from ((part, rows, vectors[part] @ vectors.T) for part in parts)
        return
    random = np.random.default_rng(0)
    for _ in range(_TREES):
        for leaf in _leaves(vectors, rows, random):
            block = vectors[leaf]
            yield leaf, leaf, block @ block.T


def _classes(labels: np.ndarray, digests: np.ndarray) -> list[np.ndarray]:
    """The rows of each class, in an order that depends on their contents alone."""
    order = np.lexsort((digests, labels))
    return [rows for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(rows) > 1]


def _components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return connected_components(coo_matrix((np.ones(len(first), bool), (first, second)), (count, count)))[1]


def _first_of_each(groups: np.ndarray) -> np.ndarray:
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    return first[group_of]


def joined(*groupings: np.ndarray) -> np.ndarray:
    """A number for each row, shared by the rows that any of the groupings puts together."""
    rows = np.arange(len(groupings[0]))
    return _components(len(rows), np.tile(rows, len(groupings)), np.concatenate(list(map(_first_of_each, groupings))))


def _connected(is_linked: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The groups among a block's columns. One link a row comes first, as a thousand equal frames have a million."""
    rows = np.flatnonzero(is_linked.any(axis=1))
    rough = _components(is_linked.shape[1], places[rows], is_linked[rows].argmax(axis=1))
    first, second = np.nonzero(is_linked[rows] & (rough[places[rows], None] != rough))
    linked = places[rows][first]
    return _components(len(rough), rough[linked], rough[second])[rough]


def _group_class(thumbnails: np.ndarray, declared: np.ndarray) -> np.ndarray:
    count = len(thumbnails)
    same, links = [(np.arange(count), _first_of_each(declared))], []
    for rows, others, likeness in _comparisons(thumbnails):
        places = np.arange(len(rows)) if others is rows else rows  # of the rows among the others
        likeness[np.arange(len(rows)), places] = 0
        busy = np.flatnonzero(likeness.max(axis=1) > ALIKE)
        rows, likeness = rows[busy], likeness[busy]
        firsts = _first_of_each(_connected(likeness > SAME, places[busy]))
        moved = np.flatnonzero(firsts != np.arange(len(others)))
        same.append((others[moved], others[firsts[moved]]))
        for _ in range(_NEIGHBOURS):
            nearest = likeness.argmax(axis=1)
            best = likeness[np.arange(len(rows)), nearest]
            links.append((best[best > ALIKE], rows[best > ALIKE], others[nearest[best > ALIKE]]))
            likeness[np.arange(len(rows)), nearest] = 0
    groups = _components(count, *map(np.concatenate, zip(*same)))
    strength, first, second = map(np.concatenate, zip(*links))
    order = np.argsort(-strength, kind='stable')[: np.count_nonzero(strength > _least_telling(thumbnails))]
    first, second = groups[first][order], groups[second][order]
    pairs = np.stack([first, second], axis=1)[first != second]
    return _merge_small(np.bincount(groups), pairs, max(_LARGEST_SHARE * count, _ALWAYS_ALLOWED))[groups]


def _least_telling(thumbnails: np.ndarray) -> float:
    """Where all of a class look rather alike, as digits do, a link must stand out from that."""
    if len(thumbnails) <= _ALWAYS_ALLOWED:
        return ALIKE
    sample = _edges(thumbnails[:200])
    return max(ALIKE, (1 + float(np.quantile(sample @ sample.T, 0.25))) / 2)


def _merge_small(sizes: np.ndarray, pairs: np.ndarray, largest: float) -> np.ndarray:
    """Join each pair of groups in turn, unless that makes one of more than ``largest`` images."""
    parent, size = list(range(len(sizes))), sizes.tolist()

    def root(group: int) -> int:
        while parent[group] != group:
            parent[group] = parent[parent[group]]
            group = parent[group]
        return group

    for chunk in np.split(pairs, range(65536, len(pairs), 65536)):
        for first, second in chunk.tolist():
            first, second = root(first), root(second)
            if first != second and size[first] + size[second] <= largest:
                parent[second] = first
                size[first] += size[second]
    return np.array([root(group) for group in range(len(parent))])


def look_alike_groups(facts: np.ndarray, labels: np.ndarray, declared: np.ndarray) -> np.ndarray:
    """A number for each row, shared by look-alikes of one class and by the rows of one ``declared`` group."""
    groups = np.arange(len(facts))
    for rows in _classes(labels, facts['digest']):
        groups[rows] = rows[_group_class(facts['thumbnail'][rows], declared[rows])]
    return joined(groups, declared)


def has_look_alike(facts: np.ndarray, labels: np.ndarray, is_training: np.ndarray) -> np.ndarray:
    """For each row that is not for training, a training row of its class that shows the same, or else -1."""
    found = np.full(len(facts), -1)
    for members in _classes(labels, facts['digest']):
        trained = is_training[members]
        if trained.all() or not trained.any():
            continue
        for rows, others, likeness in _comparisons(facts['thumbnail'][members]):
            likeness = likeness[~trained[rows]] * trained[others]
            leaks = likeness.max(axis=1) > SAME
            found[members[rows[~trained[rows]][leaks]]] = members[others[likeness[leaks].argmax(axis=1)]]
    return found
