"""The labels and class names of any data set."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..errors import UsageError
from ..record import class_names
from .wrappers import lists_its_images, locate

_known_labels: WeakKeyDictionary[Any, np.ndarray] = WeakKeyDictionary()


def _leaf_labels(dataset: Any) -> np.ndarray:
    # The host unpickles every record to list the labels, and the loader, the sampler and the hook all ask.
    if len(_known_labels.get(dataset, ())) != len(dataset) or not len(dataset):
        _known_labels[dataset] = _read_labels(dataset)
    return _known_labels[dataset]


def _read_labels(dataset: Any) -> np.ndarray:
    try:
        if hasattr(dataset, 'get_gt_labels'):
            labels = dataset.get_gt_labels()
        elif hasattr(dataset, 'get_data_info'):
            labels = [dataset.get_data_info(index)['gt_label'] for index in range(len(dataset))]
        else:
            labels = [dataset[index]['data_samples'].gt_label.item() for index in range(len(dataset))]
        return np.asarray(labels, dtype=np.int64).reshape(len(dataset))
    except UsageError:
        raise
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        raise UsageError(
            f'{type(dataset).__name__} does not give one gt_label an image, which counting classes needs'
        ) from error


def labels_of(dataset: Any, distinct: bool = False) -> np.ndarray:
    """The label at each index, or with ``distinct`` of each image once, however often wrappers repeat it."""
    leaves, rows = locate(dataset)
    return np.concatenate([_leaf_labels(leaf) for leaf in leaves])[np.unique(rows) if distinct else rows]


def spread_over_classes(labels: np.ndarray, most: int) -> np.ndarray:
    """The rows of a fixed random sample that takes from all the classes in turn, and from each at least once."""
    order = np.random.default_rng(0).permutation(len(labels))
    order = order[np.argsort(labels[order], kind='stable')]
    by_class = labels[order]
    turn = np.arange(len(labels)) - np.searchsorted(by_class, by_class)
    kept = np.argsort(turn, kind='stable')[: max(most, (turn == 0).sum())]
    return np.sort(order[kept])


def has_one_label_an_image(dataset: Any) -> bool:
    """Judged by its first image."""
    label = locate(dataset)[0][0].get_data_info(0).get('gt_label') if lists_its_images(dataset) else None
    return isinstance(label, int | np.integer) and bool(label >= 0)


def classes_of(dataset: Any) -> tuple[str, ...]:
    return class_names(getattr(dataset, 'metainfo', {}).get('classes'))
