"""Images worth a look: those that the model is sure belong to another class."""

import base64
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

import cv2
import numpy as np
from torch import Tensor

from ...datasets.files.images import read_image
from ...datasets.wrappers import holds_rgb
from ...errors import UsageError
from ...prior import shares
from ..linear_view import Linear
from ..run import Run

_SHOWN = 8
_SIDE = 200
_TRAINING_IMAGES = 20_000


class Example(NamedTuple):
    name: str
    thumbnail: str
    label: int
    taken_for: int
    confidence: float


def worst_mistakes(run: Run) -> list[Example]:
    return _surest_errors(run, run.view.trained, run.images('test'), *run.features('test'))


def doubtful_labels(run: Run) -> list[Example]:
    """Judged at the training set's own class shares, which is how these images came."""
    try:
        images, labels = run.sample('train', _TRAINING_IMAGES)
    except (UsageError, OSError):
        return []  # a report needs no training images
    head = run.view.trained.shifted(run.offsets_to(shares(run.counts)))
    return _surest_errors(run, head, images, run.model.features(images, 'training'), labels)


def _surest_errors(run: Run, head: Linear, images: Sequence[dict], features: Tensor, labels: Tensor) -> list[Example]:
    confidence, predictions = head.predict(features)
    wrong = np.flatnonzero(predictions != labels)
    is_rgb = holds_rgb(run.dataset('test'))
    return [
        Example(
            '/'.join(PurePath(images[row].get('img_path', f'image {row}')).parts[-2:]),
            _thumbnail(images[row], is_rgb),
            *(values[row].item() for values in (labels, predictions, confidence)),  # type: ignore[arg-type]
        )
        for row in wrong[np.argsort(-confidence.numpy()[wrong], kind='stable')][:_SHOWN]
    ]


def _thumbnail(info: dict, is_rgb: bool) -> str:
    if 'img' in info:
        image = info['img'][..., ::-1] if is_rgb and info['img'].ndim == 3 else info['img']
    else:
        image = read_image(info['img_path'], decoding=info.get('decoding'), min_side=_SIDE)
    scale = min(_SIDE / max(image.shape[:2]), 1)
    size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
    content = cv2.imencode('.jpg', cv2.resize(np.ascontiguousarray(image), size, interpolation=cv2.INTER_AREA))[1]
    return f'data:image/jpeg;base64,{base64.b64encode(content.tobytes()).decode()}'
