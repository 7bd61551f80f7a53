"""From a file's bytes to 8-bit pixels."""

import io
import math
from collections.abc import Mapping

import cv2
import numpy as np
from PIL import Image, ImageOps

from ...errors import UsageError
from .limits import MAX_PIXELS

#: The grey behind transparent pixels, on which both black and white ink show.
BACKGROUND = 128
_PNG = b'\x89PNG\r\n\x1a\n'
_TIFF = (b'II*\0', b'MM\0*', b'II+\0', b'MM\0+')
_BITS_PER_SAMPLE = 258
_FLAGS = {
    8: (cv2.IMREAD_REDUCED_COLOR_8, cv2.IMREAD_REDUCED_GRAYSCALE_8),
    4: (cv2.IMREAD_REDUCED_COLOR_4, cv2.IMREAD_REDUCED_GRAYSCALE_4),
    2: (cv2.IMREAD_REDUCED_COLOR_2, cv2.IMREAD_REDUCED_GRAYSCALE_2),
    1: (cv2.IMREAD_COLOR, cv2.IMREAD_GRAYSCALE),
}
_DECODER_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, cv2.error)


def value_span(values: np.ndarray) -> tuple[float, float]:
    """The darkest and brightest values, apart from a few dead or hot pixels."""
    sample = values.ravel()[:: values.size // 100_000 | 1]
    sample = sample[np.isfinite(sample)]
    low, high = np.quantile(sample, (0.001, 0.999), method='nearest') if sample.size else (0, 0)
    if low == high and sample.size:  # those few are all that there is to see
        low, high = sample.min(), sample.max()
    return float(low), float(high)


def full_scale(low: float, high: float, is_whole: bool) -> list[float]:
    """The values that become 0 and 255: 0 and 4095 for 12-bit data, and the span itself where it is far from 0."""
    if not 0 <= low <= high / 2:
        return [low, high] if high > low else [min(low, 0.0), max(high, 1.0)]
    if is_whole:
        return [0.0, 2.0 ** max(int(high).bit_length(), 1) - 1]
    return [0.0, 2.0 ** math.ceil(math.log2(high)) if high else 1.0]


def _without_png_notes(content: bytes) -> bytes:
    """Colour profiles and comments change no pixel here, and both decoders refuse large ones."""
    kept, start, at = [], 0, len(_PNG)
    while at < len(content):
        end = at + 12 + int.from_bytes(content[at : at + 4], 'big')
        if content[at + 4 : at + 8] in (b'iCCP', b'zTXt', b'iTXt', b'tEXt'):
            kept.append(content[start:at])
            start = end
        at = end
    return b''.join([*kept, content[start:]])


class ImageFile:
    """An image whose header has been read. ``name`` is for messages."""

    def __init__(self, content: bytes, name: str) -> None:
        self._name = name
        self._content = _without_png_notes(content) if content.startswith(_PNG) else content
        self._header: Image.Image | None = None
        try:
            self._header = Image.open(io.BytesIO(self._content))
        except Image.DecompressionBombError as error:
            raise self._too_large() from error
        except _DECODER_ERRORS as error:
            if not content.startswith(_TIFF):  # of those, OpenCV reads more kinds than Pillow
                raise self._corrupt() from error
        if self._header and math.prod(self._header.size) > MAX_PIXELS:
            raise self._too_large()

    def _corrupt(self) -> UsageError:
        return UsageError(f'{self._name} is corrupt or not an image. Replace or remove it.')

    def _too_large(self) -> UsageError:
        return UsageError(f'{self._name} has more than {MAX_PIXELS:,} pixels. Scale it down.')

    @property
    def bits(self) -> int:
        """For each value, or more than 8 where the header does not say."""
        if self._header is None or self._header.mode in ('I', 'F') or self._header.mode.startswith('I;'):
            return 16 if self._content.startswith(_PNG) else max(self._tiff_bits, 16) if self._header else 32
        return self._content[24] if self._content.startswith(_PNG) else self._tiff_bits

    @property
    def _tiff_bits(self) -> int:
        return int(np.max(getattr(self._header, 'tag_v2', {}).get(_BITS_PER_SAMPLE, 8))) if self._is_tiff else 8

    @property
    def _is_tiff(self) -> bool:
        return self._content.startswith(_TIFF)

    def full_size(self, decoded: np.ndarray) -> tuple[int, int]:
        """The upright height and width, given pixels that may have been decoded at a smaller scale."""
        height, width = decoded.shape[:2]
        short, long = sorted(self._header.size if self._header else (height, width))
        return (long, short) if height > width else (short, long)

    def pixels(self, decoding: Mapping, grey: bool = False, min_side: int | None = None) -> np.ndarray:
        # With no decoding, OpenCV's own conversion stands wherever it has one.
        if not decoding and self.bits <= 16:
            return self._opencv(self._flags(grey, min_side))
        values, alpha = self.values(grey, min_side)
        return to_eight_bits(values, alpha, decoding, grey)

    def values(self, grey: bool = False, min_side: int | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        """Upright grey or BGR values of the file's own type, and the opacity where any pixel lacks it."""
        header, is_deep = self._header, self.bits > 8
        if header is None or not (header.has_transparency_data or header.format == 'AVIF'):
            flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR if is_deep else self._flags(grey, min_side)
            return self._opencv(flags), None
        try:
            rgba = np.asarray(ImageOps.exif_transpose(header).convert('RGBA'))
        except _DECODER_ERRORS as error:
            raise self._corrupt() from error
        values = self._opencv(cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR) if is_deep else rgba[..., 2::-1].copy()
        alpha = rgba[..., 3]
        # Some programs write an alpha channel that they do not use, as zeros.
        return values, alpha if alpha.any() and alpha.min() < 255 and alpha.shape == values.shape[:2] else None

    def _flags(self, grey: bool, min_side: int | None) -> int:
        if not (min_side and self._header and self._header.format in ('JPEG', 'MPO')):
            return _FLAGS[1][grey]
        return next(flags[grey] for by, flags in _FLAGS.items() if by == 1 or min(self._header.size) // by >= min_side)

    def _opencv(self, flags: int) -> np.ndarray:
        try:
            image = cv2.imdecode(np.frombuffer(self._content, np.uint8), flags)
        except cv2.error as error:
            raise self._corrupt() from error
        if image is None:
            raise self._corrupt()
        if image.shape[0] * image.shape[1] > MAX_PIXELS:
            raise self._too_large()
        return image


def to_eight_bits(values: np.ndarray, alpha: np.ndarray | None, decoding: Mapping, grey: bool) -> np.ndarray:
    """A type of value that ``decoding`` has no scale for is scaled by this image alone."""
    if values.dtype != np.uint8:
        low, high = decoding.get(values.dtype.name) or full_scale(*value_span(values), values.dtype.kind != 'f')
        scaled = (np.nan_to_num(values.astype(np.float32), nan=low).clip(low, high) - low) * (255 / (high - low))
        values = scaled.round().astype(np.uint8)
    if alpha is not None:
        background = decoding.get('background', BACKGROUND)
        if np.abs(values[alpha > 0].astype(np.int16) - background).max() < 32:
            background = 255  # grey ink would vanish
        weight = (alpha[..., None] if values.ndim == 3 else alpha) * np.float32(1 / 255)
        values = (values * weight + background * (1 - weight)).round().astype(np.uint8)
    if values.ndim == 2:
        return values if grey else cv2.cvtColor(values, cv2.COLOR_GRAY2BGR)
    return cv2.cvtColor(values, cv2.COLOR_BGR2GRAY) if grey else values
