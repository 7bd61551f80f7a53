"""Class counts in a checkpoint: ``meta['mmlt'] = {'version': 1, 'class_counts': [...]}``.

``mmlt rebalance`` adds ``'prior_left'``: the class shares that the new head carries, or None if unknown.
"""

import numpy as np

from ..errors import UsageError

FORMAT_VERSION = 1


def write_counts(checkpoint: dict, counts: np.ndarray) -> None:
    checkpoint.setdefault('meta', {})['mmlt'] = {'version': FORMAT_VERSION, 'class_counts': counts.tolist()}


def read_counts(checkpoint: dict) -> np.ndarray | None:
    stored = checkpoint.get('meta', {}).get('mmlt')
    if stored is None:
        return None
    if stored['version'] > FORMAT_VERSION:
        raise UsageError(f'This checkpoint has format {stored["version"]}, from a newer mmlt. Upgrade mmlt.')
    return np.array(stored['class_counts'])


def write_prior_left(checkpoint: dict, class_shares: np.ndarray | None) -> None:
    checkpoint['meta']['mmlt']['prior_left'] = None if class_shares is None else class_shares.tolist()


def was_rebalanced(checkpoint: dict) -> bool:
    return 'prior_left' in checkpoint.get('meta', {}).get('mmlt', {})


def read_prior_left(checkpoint: dict) -> np.ndarray | None:
    stored = checkpoint['meta']['mmlt']['prior_left']
    return None if stored is None else np.array(stored)


def read_classes(checkpoint: dict) -> tuple[str, ...]:
    return tuple((checkpoint.get('meta', {}).get('dataset_meta') or {}).get('classes') or ())
