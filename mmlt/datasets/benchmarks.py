"""The large long-tailed benchmarks, from their published ``path label`` lists."""

import os
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmpretrain.datasets.categories import IMAGENET_CATEGORIES
from mmpretrain.registry import DATASETS

from ..errors import UsageError
from .digests import digest
from .files.listing import Listing
from .files.tables import Rows, read_list
from .listed import ListedImages

_LISTS_URL = 'https://github.com/facebookresearch/classifier-balancing'


class _Benchmark(ListedImages):
    LISTS: ClassVar[dict[str, str]]
    NUM_CLASSES: ClassVar[int]
    IMAGES: ClassVar[str]

    def __init__(self, data_root: str, split: str = 'train', ann_file: str = '', **dataset: Any) -> None:
        if split not in self.LISTS:
            raise UsageError(f'{type(self).__name__} has the splits {list(self.LISTS)}, not {split!r}')
        self.split = split
        super().__init__(ann_file=ann_file or self.LISTS[split], data_root=str(data_root), **dataset)

    def load_listing(self) -> Listing:
        root = Path(self.data_root).expanduser()
        list_file = Path(self.ann_file).expanduser()
        if not list_file.is_file():
            raise UsageError(
                f'{list_file} is missing. Download {list_file.name} (see {_LISTS_URL}) into {root}, '
                f'beside {self.IMAGES}. For other images, use --data DIR.'
            )
        rows = read_list(list_file, self.NUM_CLASSES)
        if not rows.paths:
            raise UsageError(f'{list_file} is empty. Download it again (see {_LISTS_URL}).')
        self._metainfo.setdefault('classes', self.class_names(rows))
        paths = self.paths_on_disk(root, rows)
        listing = Listing(paths, rows.classes, rows.source, rows.lines, prefix=f'{root}/')
        # A look at every file would take minutes on a cluster's file system.
        for index in (0, len(listing) // 2, -1):
            if not Path(listing.path(index)).is_file():
                raise UsageError(
                    f'{listing.listed_at(index)}: there is no image at {listing.path(index)}. '
                    f'{root} must hold {self.IMAGES}.'
                )
        return listing

    def digests(self) -> np.ndarray:
        """A benchmark's images have fixed names, so that none has to be read."""
        names = ('/'.join(self.listing.path(row).split('/')[-2:]) for row in range(len(self)))
        return np.array([digest(os.fsencode(name)) for name in names], np.int64)

    def class_names(self, rows: Rows) -> tuple[str, ...]:
        return tuple(map(str, range(self.NUM_CLASSES)))

    def paths_on_disk(self, root: Path, rows: Rows) -> list[str]:
        return rows.paths


@DATASETS.register_module()
class ImageNetLT(_Benchmark):
    """ImageNet-LT (Liu et al. 2019). ``val/`` may be flat or sorted into class folders, whatever the list says."""

    LISTS: ClassVar = {split: f'ImageNet_LT_{split}.txt' for split in ('train', 'val', 'test')}
    METAINFO: ClassVar = {'classes': IMAGENET_CATEGORIES}
    NUM_CLASSES = 1000
    IMAGES = 'the train/ and val/ folders of ILSVRC 2012, from https://image-net.org'

    def paths_on_disk(self, root: Path, rows: Rows) -> list[str]:
        first = rows.paths[0]
        if not first.startswith('val/') or (root / first).is_file():
            return rows.paths
        names = [path.rpartition('/')[2] for path in rows.paths]
        if (root / 'val' / names[0]).is_file():
            return [f'val/{name}' for name in names]
        folder_of = {image.name: image.parent.name for image in (root / 'val').glob('*/*')}
        return [f'val/{folder_of.get(name, ".")}/{name}' for name in names]


@DATASETS.register_module()
class PlacesLT(_Benchmark):
    """Places-LT (Liu et al. 2019)."""

    LISTS: ClassVar = {split: f'Places_LT_{split}.txt' for split in ('train', 'val', 'test')}
    NUM_CLASSES = 365
    IMAGES = (
        'the train/ and val/ folders of Places365-Standard in its easy directory structure, '
        'from http://places2.csail.mit.edu'
    )

    def class_names(self, rows: Rows) -> tuple[str, ...]:
        folders = {label: Path(path).parent.name for label, path in dict(zip(rows.classes, rows.paths)).items()}
        return tuple(folders.get(label, str(label)) for label in range(self.NUM_CLASSES))


@DATASETS.register_module()
class INaturalist2018(_Benchmark):
    """iNaturalist 2018. Its test labels are not public, so ``test`` is the validation set, as in the papers."""

    LISTS: ClassVar = {
        'train': 'iNaturalist18_train.txt',
        'val': 'iNaturalist18_val.txt',
        'test': 'iNaturalist18_val.txt',
    }
    NUM_CLASSES = 8142
    IMAGES = 'the train_val2018/ folder, from https://github.com/visipedia/inat_comp/tree/master/2018'
