"""Decode each file once, and keep what the checks and the hold-out need of it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from ...errors import UsageError
from ...progress import progress
from ..digests import digest
from . import cache
from .decoding import BACKGROUND, ImageFile, full_scale, to_eight_bits, value_span
from .images import DECODING_THREADS, read_bytes

THUMBNAIL = 16
FACTS = np.dtype(
    [
        ('stamp', 'i8'),
        ('digest', 'i8'),
        ('size', 'i4', 2),  # height and width; zero for a file that cannot be used
        ('type', 'S1'),
        ('span', 'f8', 2),
        ('is_flat', '?'),  # a few flat tones, as a mask has
        ('thumbnail', 'u1', (THUMBNAIL, THUMBNAIL)),
    ]
)
_VERSION = f'1 {cv2.__version__}'
_CHUNK = 64


def _examine(path: str) -> tuple:
    content = read_bytes(path, path)
    file = ImageFile(content, path)
    values, alpha = file.values(grey=True, min_side=4 * THUMBNAIL)
    span = (0.0, 0.0) if values.dtype == np.uint8 else value_span(values)
    grey = to_eight_bits(values, alpha, {}, grey=True)
    tones = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel()
    is_flat = np.count_nonzero(tones) <= 8 or tones[:8].sum() + tones[-8:].sum() > 0.9 * grey.size
    thumbnail = np.zeros((THUMBNAIL, THUMBNAIL), np.uint8)
    if min(grey.shape) >= THUMBNAIL // 2:  # with fewer pixels, images look alike by chance
        small = cv2.resize(grey.astype(np.float32), thumbnail.shape, interpolation=cv2.INTER_AREA)
        if np.ptp(small) >= 1:
            thumbnail = cv2.normalize(small, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return digest(content), file.full_size(values), values.dtype.char, span, is_flat, thumbnail


def read_facts(paths: Sequence[str], key: str) -> tuple[np.ndarray, dict[int, str]]:
    """A row of ``FACTS`` for each path, and why some rows cannot be used. ``key`` names the list in the cache."""
    key = f'{_VERSION} {key}'
    facts, stamps, known = np.zeros(len(paths), FACTS), cache.stamps(paths), cache.load(key, FACTS)
    is_known = np.isin(stamps, known['stamp'])
    order = np.argsort(known['stamp'])
    places = np.searchsorted(known['stamp'], stamps[is_known], sorter=order)
    rows = order[places]
    facts[is_known] = known[rows]
    faults = {}

    def examine(rows: np.ndarray) -> None:
        for row in rows.tolist():
            try:
                facts[row] = (stamps[row], *_examine(paths[row]))
            except UsageError as error:
                faults[row] = str(error)

    new = np.flatnonzero(~is_known)
    chunks = np.split(new, range(_CHUNK, len(new), _CHUNK))
    with ThreadPoolExecutor(DECODING_THREADS) as threads:
        list(progress(threads.map(examine, chunks), 'Checking the images', len(chunks)))
    if (facts['stamp'][new] != cache.UNSETTLED).any():
        cache.store(key, facts[facts['stamp'] != cache.UNSETTLED])
    return facts, dict(sorted(faults.items()))


def decoding_for(facts: np.ndarray) -> dict:
    """One scale for all the images of each type of value, so that a dark image stays darker than a bright one."""
    decoding: dict = {'background': BACKGROUND}
    for code in np.unique(facts['type']):
        dtype, spans = np.dtype(code.decode()), facts['span'][facts['type'] == code]
        if dtype != np.uint8:
            decoding[dtype.name] = full_scale(float(spans[:, 0].min()), float(spans[:, 1].max()), dtype.kind != 'f')
    return decoding
