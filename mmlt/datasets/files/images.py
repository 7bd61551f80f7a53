"""Find and read image files."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from ...errors import UsageError
from .decoding import ImageFile

IMAGE_SUFFIXES = (
    *('.jpg', '.jpeg', '.jfif', '.png', '.bmp', '.webp', '.avif'),
    *('.tif', '.tiff', '.gif', '.ppm', '.pgm'),
)
DECODING_THREADS = min(os.cpu_count() or 1, 8)
_SYSTEM_ENTRIES = {'__macosx', 'thumbs.db', 'desktop.ini', '@eadir', 'lost+found', '$recycle.bin'}


def is_hidden(name: str) -> bool:
    return name.startswith('.') or name.lower() in _SYSTEM_ENTRIES


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def visible_entries(folder: str | Path) -> list[os.DirEntry]:
    with os.scandir(folder) as entries:
        return sorted((entry for entry in entries if not is_hidden(entry.name)), key=lambda entry: entry.name)


def refuse_loop(folder: str | Path, parents: tuple[str, ...]) -> tuple[str, ...]:
    """The real paths of the folders on the way down, with this one added."""
    real = os.path.realpath(folder)
    if real in parents:
        raise UsageError(f'{folder} is a link to a folder that holds it. Remove the link.')
    return (*parents, real)


def files_below(folder: str | Path, parents: tuple[str, ...] = ()) -> Iterator[str]:
    """Every file that is not hidden, in a fixed order, through symbolic links."""
    parents = refuse_loop(folder, parents)
    for entry in visible_entries(folder):
        if entry.is_dir():
            yield from files_below(entry.path, parents)
        else:
            yield entry.path


def read_bytes(path: str, name: str) -> bytes:
    try:
        with open(path, 'rb') as file:  # noqa: PTH123 (a Path costs as much as decoding a small image)
            return file.read()
    except OSError as error:
        raise UsageError(f'{name} cannot be read ({error.strerror}). Restore or remove it.') from error


def read_image(
    path: str, grey: bool = False, listed_at: str = '', decoding: Mapping | None = None, min_side: int | None = None
) -> np.ndarray:
    """Decode to upright 8-bit BGR.

    Args:
        decoding: a data set's or a run's. Without one, the pixels are those of mmpretrain's inferencer.
        min_side: a large JPEG may be decoded at a smaller scale, whose short side is at least this.
    """
    name = f'{listed_at}: {path}' if listed_at else path
    return ImageFile(read_bytes(path, name), name).pixels(decoding or {}, grey, min_side)
