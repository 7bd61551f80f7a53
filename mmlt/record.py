"""The facts of a run. Training writes them into every checkpoint, and all later commands read them from there."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import torch

from .errors import UsageError

FORMAT_VERSION = 2
_SHARES = ('sampled', 'prior_left')
_DIGESTS = ('trained', 'held_out')


def _no_images() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class RunRecord:
    """What ``meta['mmlt']`` and ``meta['dataset_meta']['classes']`` hold. An unknown fact is None or empty.

    Attributes:
        version: the checkpoint format: 2, 1, or 0 for a checkpoint written without mmlt.
        classes: the class names in label order.
        class_counts: distinct training images of each class.
        sampled: each class's share of the batches when the checkpoint was saved.
        progress: the fraction of the schedule that was done.
        prior_left: the class shares that the training logits carry.
        decoding: how image files were decoded. Empty is as mmpretrain does it.
        trained: digests of the contents of the training images.
        held_out: the same for the images that were held out, where the data had no split of its own.
        started_from: the ``load_from`` that the run began with.
        saved_at: seconds since the epoch.
    """

    version: int = FORMAT_VERSION
    run_id: str = ''
    classes: tuple[str, ...] = ()
    class_counts: np.ndarray | None = None
    sampled: np.ndarray | None = None
    progress: float | None = None
    prior_left: np.ndarray | None = None
    decoding: dict[str, Any] = field(default_factory=dict)
    trained: np.ndarray = field(default_factory=_no_images)
    held_out: np.ndarray = field(default_factory=_no_images)
    started_from: str | None = None
    saved_at: float = 0.0

    @classmethod
    def of(cls, checkpoint: dict) -> 'RunRecord':
        """The record of a checkpoint of any format."""
        meta = checkpoint.get('meta') or {}
        stored = meta.get('mmlt') or {'version': 0}
        if stored['version'] > FORMAT_VERSION:
            raise UsageError(f'This checkpoint has format {stored["version"]}, from a newer mmlt. Upgrade mmlt.')
        facts = {part.name: stored[part.name] for part in fields(cls) if stored.get(part.name) is not None}
        for name in facts.keys() & {'class_counts', *_SHARES, *_DIGESTS}:
            facts[name] = facts[name].cpu().numpy() if torch.is_tensor(facts[name]) else np.array(facts[name])
        facts['classes'] = class_names((meta.get('dataset_meta') or {}).get('classes'))
        return cls(**facts)

    def write(self, checkpoint: dict) -> None:
        """Store it as tensors and builtins, which a bare ``torch.load`` reads."""
        stored = {name: fact.tolist() if isinstance(fact, np.ndarray) else fact for name, fact in vars(self).items()}
        stored.update({name: torch.tensor(getattr(self, name)) for name in _DIGESTS}, version=FORMAT_VERSION)
        meta = checkpoint.setdefault('meta', {})
        if classes := stored.pop('classes'):
            meta['dataset_meta'] = {**(meta.get('dataset_meta') or {}), 'classes': classes}
        meta['mmlt'] = stored


def class_names(names: Any) -> tuple[str, ...]:
    """Names are strings, whatever a data set or a checkpoint holds."""
    return () if names is None else tuple(map(str, names))
