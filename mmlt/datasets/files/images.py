"""Find and decode image files."""

import io
import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ...errors import UsageError
from .limits import MAX_PIXELS

IMAGE_SUFFIXES = (
    *('.jpg', '.jpeg', '.jfif', '.png', '.bmp', '.webp', '.avif'),
    *('.tif', '.tiff', '.gif', '.ppm', '.pgm'),
)
_SYSTEM_ENTRIES = {'__macosx', 'thumbs.db', 'desktop.ini', '@eadir'}


def is_hidden(name: str) -> bool:
    return name.startswith('.') or name.lower() in _SYSTEM_ENTRIES


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def visible_entries(folder: str | Path) -> list[os.DirEntry]:
    with os.scandir(folder) as entries:
        return sorted((entry for entry in entries if not is_hidden(entry.name)), key=lambda entry: entry.name)


def files_below(folder: str | Path, parents: tuple[str, ...] = ()) -> Iterator[str]:
    """Every file that is not hidden, in a fixed order, through symbolic links."""
    real = os.path.realpath(folder)
    if real in parents:
        raise UsageError(f'{folder} is a link to a folder that holds it. Remove the link.')
    for entry in visible_entries(folder):
        if entry.is_dir():
            yield from files_below(entry.path, (*parents, real))
        else:
            yield entry.path


def read_image(path: str, grey: bool = False, listed_at: str = '') -> np.ndarray:
    """Decode to upright 8-bit BGR, as mmpretrain's inferencer does."""
    name = f'{listed_at}: {path}' if listed_at else path
    try:
        with Path(path).open('rb') as file:
            content = file.read()
    except OSError as error:
        raise UsageError(f'{name} cannot be read ({error.strerror}). Restore or remove it.') from error
    image = None
    try:
        if _pixels(content) > MAX_PIXELS:
            raise Image.DecompressionBombError
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR)
    except Image.DecompressionBombError as error:
        raise UsageError(f'{name} has more than {MAX_PIXELS:,} pixels. Scale it down.') from error
    except (OSError, ValueError, cv2.error):
        pass
    if image is None:
        raise UsageError(f'{name} is corrupt or not an image. Replace or remove it.')
    return image


def _pixels(content: bytes) -> int:
    """From the header alone."""
    width, height = Image.open(io.BytesIO(content)).size
    return width * height
