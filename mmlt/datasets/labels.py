"""See through data set wrappers to the images and labels beneath."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from mmengine.dataset import ClassBalancedDataset, RepeatDataset
from torch.utils.data import ConcatDataset

from ..errors import UsageError

_known_labels: WeakKeyDictionary[Any, np.ndarray] = WeakKeyDictionary()


def unsliced(dataset: Any) -> Any:
    """Undo the wrapper that ``num_batch_per_epoch`` adds."""
    return getattr(dataset, '__dict__', {}).get('_dataset', dataset)


def locate(dataset: Any) -> tuple[list[Any], np.ndarray]:
    """The data sets beneath all wrappers, and for each index its row in their concatenation."""
    dataset = unsliced(dataset)
    if isinstance(dataset, ConcatDataset):
        leaves: list[Any] = []
        parts = []
        for inner, rows in map(locate, dataset.datasets):
            parts.append(rows + sum(map(len, leaves)))
            leaves += inner
        return leaves, np.concatenate(parts)
    if isinstance(dataset, RepeatDataset):
        indices = np.arange(len(dataset)) % len(dataset.dataset)
    elif isinstance(dataset, ClassBalancedDataset):
        indices = dataset.repeat_indices
    elif hasattr(dataset, 'dataset') and hasattr(dataset, 'indices'):
        indices = dataset.indices
    else:
        return [dataset], np.arange(len(dataset))
    leaves, rows = locate(dataset.dataset)
    return leaves, rows[np.asarray(indices, dtype=np.int64)]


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


def classes_of(dataset: Any) -> tuple[str, ...]:
    return tuple(getattr(dataset, 'metainfo', {}).get('classes') or ())
