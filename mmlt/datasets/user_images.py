"""The data set behind ``--data``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmpretrain.registry import DATASETS

from ..errors import UsageError
from ..record import class_names
from .files.data_folder import DataFolder
from .files.leaks import describe_leaks
from .files.listing import Listing
from .files.names import SPLITS
from .files.opening import DRAWN_BY_CONTENT, Options, announce, open_folder, source_of
from .listed import ListedImages
from .load_image import with_our_loader


class _Local:
    """The whole folder stays in this process. A spawned worker needs only the data set's few arrays."""

    def __init__(self, folder: DataFolder) -> None:
        self.folder = folder

    def __getstate__(self) -> dict:
        return {}

    def __deepcopy__(self, memo: dict) -> '_Local':
        return self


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
        started_from: the model that a new run starts from. Nothing that it was trained on is held out.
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
        self.split, self.checkpoint = split, checkpoint
        self._source = source_of(data_root, label, group, exclude)
        pairs = class_pairs and str(Path(class_pairs).expanduser())
        self._options = Options((), skip_bad, pairs, checkpoint and str(checkpoint), started_from and str(started_from))
        dataset['pipeline'] = with_our_loader(dataset.get('pipeline', ()))
        super().__init__(ann_file='', data_root=str(data_root), classes=classes, **dataset)

    def load_listing(self) -> Listing:
        folder = open_folder(self._source, self._options._replace(classes=class_names(self.CLASSES)))
        self._local = _Local(folder)
        images = folder.split(self.split)
        announce(folder)
        self._metainfo.update({'classes': folder.classes, DRAWN_BY_CONTENT: True})
        self._decoding, self._held_out = folder.decoding, folder.held_out
        self._digests = images.digests.copy()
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

    def groups(self) -> np.ndarray:
        """A number for each row. Copies, look-alikes and the rows of one ``group`` share it."""
        rows = self.listing.rows
        return self._local.folder.split(self.split).groups()[rows]

    def leak_note(self) -> str:
        """For an evaluation split of the user's own, a sentence on the images that training gives away, if any."""
        self.full_init()
        folder = self._local.folder
        if self.split == 'train' or (folder.draw and not folder.is_all_alike):
            return ''
        split = folder.standing_for(self.split)
        leaks = folder.leaks(split)
        return describe_leaks([leaks[row][0] for row in self.listing.rows.tolist() if row in leaks], len(self), split)
