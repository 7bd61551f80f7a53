"""The data set behind ``--data``."""

import logging
import os
from collections.abc import Sequence
from typing import Any

from mmengine.logging import print_log
from mmpretrain.registry import DATASETS

from ..errors import UsageError
from ..host.safe_loading import read_record
from .files.data_folder import SPLITS, DataFolder
from .files.listing import Listing
from .listed import ListedImages


@DATASETS.register_module()
class UserImages(ListedImages):
    """One split of a folder of class folders, lists or CSV files. Labels mean the same in every split.

    Args:
        classes: the class names in label order. By default, those of all the splits together, sorted.
        **dataset: the arguments of mmpretrain's ``BaseDataset``, such as ``pipeline``.
    """

    def __init__(
        self,
        data_root: str,
        split: str = 'train',
        classes: Sequence[str] | None = None,
        checkpoint: str | None = None,
        started_from: str | None = None,
        **dataset: Any,
    ) -> None:
        if split not in SPLITS:
            raise UsageError(f'split must be one of {SPLITS}, not {split!r}')
        self.split = split
        classes = (checkpoint and read_record(checkpoint).classes) or classes
        super().__init__(ann_file='', data_root=str(data_root), classes=classes, **dataset)

    def load_listing(self) -> Listing:
        folder = DataFolder(self.data_root, self.CLASSES)
        listing = folder.split(self.split)
        self._metainfo['classes'] = folder.classes
        for index in range(len(listing)):
            if not os.access(listing.path(index), os.R_OK):
                raise UsageError(
                    f'{listing.listed_at(index) or self.data_root}: there is no readable image at '
                    f'{listing.path(index)}. Restore or remove it; `mmlt inspect` lists all such files.'
                )
        if folder.held_out:
            print_log(
                f'{self.data_root} has no val or test split, so a fifth of each class is held out for both: '
                f'{folder.held_out} images',
                logger='current',
            )
        if folder.skipped:
            print_log(
                f'{len(folder.skipped)} files are not used, as they are not images in a class folder. '
                f'The first is {folder.skipped[0]}',
                logger='current',
                level=logging.WARNING,
            )
        return listing
