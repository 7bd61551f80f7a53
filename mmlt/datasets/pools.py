"""Sources of unlabelled images. Each gives BGR or grey arrays, whatever order it stores."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mmpretrain.registry import DATASETS
from torch.utils.data import Dataset

from ..errors import UsageError
from .files.images import files_below, is_image_name, read_image
from .files.listing import Listing
from .wrappers import ImageInfos, holds_rgb

_CHANNELS = (1, 3, 4)


def _to_bgr(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else image[..., 2::-1]


class FolderPool:
    def __init__(self, folder: Path) -> None:
        paths = [path for path in files_below(folder) if is_image_name(path)]
        self._listing = Listing(paths, np.zeros(len(paths)))

    def __len__(self) -> int:
        return len(self._listing)

    def __getitem__(self, index: int) -> np.ndarray:
        return read_image(self._listing.path(index))

    def paths(self) -> list[str]:
        return list(map(self._listing.path, range(len(self))))


class ArrayPool:
    """A memory-mapped ``.npy`` of RGB or grey images, which all workers read through the one page cache."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            array = np.asarray(np.load(path, mmap_mode='r', allow_pickle=False))
        except (ValueError, EOFError) as error:
            raise UsageError(f'{path} is not a whole .npy file of numbers. Save it again with numpy.save.') from error
        if array.ndim == 4 and array.shape[3] not in _CHANNELS and array.shape[1] in _CHANNELS:
            array = array.transpose(0, 2, 3, 1)
        if array.dtype != np.uint8 or not (array.ndim == 3 or (array.ndim == 4 and array.shape[3] in _CHANNELS)):
            raise UsageError(
                f'{path} holds {array.dtype} of shape {array.shape}. Save uint8 images, 0 to 255, '
                'as N × H × W × 3 (RGB) or N × H × W (grey).'
            )
        self.array = array

    def __reduce__(self) -> tuple:
        return ArrayPool, (self._path,)  # a spawned worker maps the file, and is not sent a copy

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: int) -> np.ndarray:
        return _to_bgr(self.array[index])

    def paths(self) -> list[str]:
        return []


class DatasetPool:
    """The images of a data set, without its labels and pipeline. Those in memory are RGB, as the host's are."""

    def __init__(self, dataset: Any) -> None:
        dataset = DATASETS.build(dataset) if isinstance(dataset, dict) else dataset
        self._images, self._is_bgr = ImageInfos(dataset), not holds_rgb(dataset)

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, index: int) -> np.ndarray:
        record = self._images[index]
        if 'img' not in record:
            return read_image(record['img_path'])
        return record['img'] if self._is_bgr else _to_bgr(record['img'])

    def paths(self) -> list[str]:
        """Empty where the images are in memory."""
        return [] if 'img' in self._images[0] else [self._images[row]['img_path'] for row in range(len(self))]


Pool = FolderPool | ArrayPool | DatasetPool


class PoolInfos(Dataset):
    """A pool's images as a test pipeline takes them: files by name, and others as BGR pixels."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._paths = pool, pool.paths()

    def __getitem__(self, index: int) -> dict:
        return {'img_path': self._paths[index]} if self._paths else {'img': in_colour(self._pool[index])}


def in_colour(image: np.ndarray) -> np.ndarray:
    image = np.ascontiguousarray(image)
    return image if image.shape[2:] == (3,) else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)


def open_pool(source: Any) -> Pool:
    """``source`` is a folder, a ``.npy`` file, or a data set or its config."""
    if source is None:
        raise UsageError('This config needs a pool of outside images. Add --open-set PATH, a folder or a .npy file.')
    pool: Pool
    if isinstance(source, str | Path):
        path = Path(source).expanduser()
        if path.is_dir():
            pool = FolderPool(path)
        elif path.is_file() and path.suffix.lower() == '.npy':
            pool = ArrayPool(path)
        else:
            raise UsageError(
                f'There is no folder of images or .npy file at {path}. Name one with --open-set PATH. The usual '
                f'pool for CIFAR is 300K_random_images.npy: download it from '
                f'https://people.eecs.berkeley.edu/~hendrycks/ into data/.'
            )
    else:
        pool = DatasetPool(source)
    if not len(pool):
        raise UsageError(f'{source} holds no images. Name a pool that has some.')
    return pool
