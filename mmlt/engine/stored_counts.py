"""Class counts in a checkpoint: ``meta['mmlt'] = {'version': 1, 'class_counts': [...]}``."""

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


def read_classes(checkpoint: dict) -> tuple[str, ...]:
    return tuple((checkpoint.get('meta', {}).get('dataset_meta') or {}).get('classes') or ())
