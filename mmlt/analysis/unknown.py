"""Tell images of no class from those of the classes, by how near their features come to any class's mean.

The logits cannot do it: a linear head is sure of whatever lies far enough away.
"""

import hashlib
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..datasets.digests import image_digest
from ..engine.checkpoint_files import replacing
from ..engine.work_folder import WorkFolder
from ..errors import UsageError
from .run import Run

_FILE = 'unknown.npz'
_FLAGGED, _MOST_FLAGGED_IN_TAIL = 0.05, 0.08
_IMAGES, _LEAST_A_CLASS = 2000, 4


class UnknownRule(NamedTuple):
    """An image is unknown if its cosine with each of the unit vectors ``means`` is below ``threshold``."""

    means: Tensor
    threshold: float

    def likeness(self, features: Tensor) -> Tensor:
        return (F.normalize(features) @ self.means.T).amax(dim=1)

    def flags(self, features: Tensor) -> Tensor:
        return ~(self.likeness(features) >= self.threshold)


def threshold_for(likeness: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> float:
    """It flags 5% of unseen images like these, with all classes weighted alike, and at most 8% in the rarest third."""

    def quantile(rows: np.ndarray, share: float) -> float:
        order = rows[np.argsort(likeness[rows])]
        weights = 1 / np.bincount(labels[rows])[labels[order]]
        # A new image is as likely to fall below the lowest as into any other gap.
        below = np.cumsum(weights) / (weights.sum() + weights.mean())
        if below[0] > share:  # too few to reach that far down
            return float(likeness[order[0]] - likeness.std())
        return float(likeness[order[np.searchsorted(below, share, side='right') - 1]])

    in_tail = counts[labels] <= np.quantile(counts[np.unique(labels)], 1 / 3)
    return min(quantile(np.arange(len(labels)), _FLAGGED), quantile(np.flatnonzero(in_tail), _MOST_FLAGGED_IN_TAIL))


def _fit(run: Run) -> UnknownRule:
    images, labels = run.sample('train', max(_IMAGES, _LEAST_A_CLASS * run.num_classes))
    features = F.normalize(run.model.features(images, 'training'))
    sums = features.new_zeros(run.num_classes, features.shape[1]).index_add_(0, labels, features)
    rule = UnknownRule(F.normalize(sums[labels.unique()]), 0.0)
    images, labels = run.sample('val' if run.cfg.get('val_dataloader') else 'test', _IMAGES)
    unseen = np.flatnonzero(~np.isin(list(map(image_digest, images)), run.record.trained))
    if not len(unseen):
        raise UsageError('The model was trained on all its validation images.')
    likeness = rule.likeness(run.model.features([images[row] for row in unseen], 'validation'))
    return rule._replace(threshold=threshold_for(likeness.numpy(), labels.numpy()[unseen], run.counts))


def unknown_rule(run: Run) -> UnknownRule:
    """From the run's work folder if it is there, and otherwise from its data, after which it is kept there."""
    file = Path(run.model.checkpoint_path).with_name(_FILE)
    weights = hashlib.sha256(repr(run.cfg.model).encode())
    for value in run.model.checkpoint.get('state_dict', run.model.checkpoint).values():
        weights.update(value.flatten().contiguous().view(torch.uint8).numpy().data)
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(file) as stored:
        if str(stored['weights']) == weights.hexdigest():
            return UnknownRule(torch.from_numpy(stored['means']), float(stored['threshold']))
    rule = _fit(run)
    if WorkFolder(file.parent).holds_a_run():
        with suppress(UsageError, OSError), replacing(file) as partial:  # the folder may be read-only
            np.savez(partial, weights=weights.hexdigest(), means=rule.means.numpy(), threshold=rule.threshold)
    return rule
