"""The data set behind ``--data``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmpretrain.registry import DATASETS

from ..errors import UsageError
from ..record import class_names
from .files.data_folder import DataFolder, describe_leaks
from .files.later_stage import open_after
from .files.listing import Listing
from .files.names import SPLITS
from .files.opening import DRAWN_BY_CONTENT, announce, open_folder, source_of
from .listed import ListedImages


@DATASETS.register_module()
class UserImages(ListedImages):
    """One split of a folder of images, labelled by its folders or by label files. Labels mean the same in every split.

    Args:
        classes: the class names in label order. By default, those of all the splits together, sorted.
        label: the class column of a label file.
        group: a column whose rows stay on one side of the hold-out.
        exclude: patterns of files and folders to leave out.
        skip_bad: whether to go on without unreadable and unlabelled images.
        class_pairs: a CSV file of names in the data, each with the model's name or label.
        checkpoint: a trained model, whose classes, decoding and hold-out then apply.
        started_from: the ``load_from`` of a new run, whose training images are then never held out.
        **dataset: the arguments of mmpretrain's ``BaseDataset``, such as ``pipeline``.
    """

    def __init__(
        self,
        data_root: str,
        split: str = 'train',
        classes: Sequence[str] | None = None,
        label: str | None = None,
        group: str | None = None,
        exclude: Sequence[str] = (),
        skip_bad: bool = False,
        class_pairs: str | None = None,
        checkpoint: str | None = None,
        started_from: str | None = None,
        **dataset: Any,
    ) -> None:
        if split not in SPLITS:
            raise UsageError(f'split must be one of {SPLITS}, not {split!r}')
        self.split, self.checkpoint, self._started_from = split, checkpoint, started_from
        self._source = source_of(data_root, label, group, exclude)
        pairs = class_pairs and str(Path(class_pairs).expanduser())
        self._options = (skip_bad, pairs, checkpoint and str(checkpoint))
        super().__init__(ann_file='', data_root=str(data_root), classes=classes, **dataset)

    def _open(self) -> DataFolder:
        """The folder is not kept: a data set is copied to workers, and needs only a few arrays of it."""
        if self._started_from:
            return open_after(self._started_from, self._source, self._given_classes, *self._options[:2])
        return open_folder(self._source, self._given_classes, *self._options)

    def load_listing(self) -> Listing:
        self._given_classes = class_names(self.CLASSES)
        folder = self._open()
        images = folder.split(self.split)
        announce(folder)
        self._metainfo.update({'classes': folder.classes, DRAWN_BY_CONTENT: True})
        self._decoding, self._held_out = folder.decoding, folder.held_out
        self._digests, self._sizes = images.digests.copy(), images.facts['size'].astype(np.int64)
        return Listing(images.paths, images.labels)

    def get_data_info(self, idx: int) -> dict:
        return {**super().get_data_info(idx), 'decoding': self._decoding}

    @property
    def decoding(self) -> dict:
        """How its files become pixels, for ``read_image``. Empty is as mmpretrain does it."""
        self.full_init()
        return dict(self._decoding)

    @property
    def held_out(self) -> np.ndarray:
        """The digests of the images that were held out. Empty where the data has its own evaluation split."""
        self.full_init()
        return self._held_out

    def digests(self) -> np.ndarray:
        rows = self.listing.rows
        return self._digests[rows]

    def image_sizes(self) -> np.ndarray:
        """N × 2: the upright height and width."""
        rows = self.listing.rows
        return self._sizes[rows]

    def _unchanged_folder(self) -> DataFolder:
        self.full_init()
        folder = self._open()
        if not np.array_equal(folder.split(self.split).digests, self._digests):
            raise UsageError(f'{self.data_root} changed while it was in use. Run the command again.')
        return folder

    def groups(self) -> np.ndarray:
        """A number for each row. Copies, look-alikes and the rows of one ``group`` share it."""
        return self._unchanged_folder().split(self.split).groups()[self.listing.rows]

    def leak_note(self) -> str:
        """For an evaluation split of the user's own, a sentence on the images that training gives away, if any."""
        if self.split == 'train' or len(self.held_out):
            return ''
        folder = self._unchanged_folder()
        split = folder.standing_for(self.split)
        leaks = folder.leaks(split)
        return describe_leaks([leaks[row][0] for row in self.listing.rows.tolist() if row in leaks], len(self), split)
