"""What our data set wrappers share."""

from collections.abc import Sequence
from typing import Any

from mmpretrain.registry import DATASETS


class DatasetWrapper:
    def __init__(self, dataset: Any) -> None:
        self.dataset = DATASETS.build(dataset) if isinstance(dataset, dict) else dataset
        if hasattr(self.dataset, 'full_init'):
            self.dataset.full_init()

    def full_init(self) -> None:
        """Construction has done it."""

    @property
    def metainfo(self) -> dict:
        return getattr(self.dataset, 'metainfo', {})

    @property
    def CLASSES(self) -> Sequence[str] | None:
        return self.metainfo.get('classes')
