"""Pass images through a finished network, with no ``Runner``."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Any

import cv2
import numpy as np
import PIL
import torch
from mmcv.transforms import CenterCrop, Resize
from mmengine.dataset import Compose
from mmengine.dist import all_gather, get_dist_info, is_main_process
from mmpretrain.datasets.transforms import PackInputs, ResizeEdge
from torch import Tensor

from ..datasets.configs import evaluation_loader, innermost
from ..datasets.files.images import DECODING_THREADS
from ..datasets.load_image import LOADERS, with_our_loader
from ..errors import UsageError
from ..models import FinetuneClassifier
from ..progress import progress
from .feature_store import FeatureStore

# Their output follows from the image and their own attributes.
_PLAIN_STEPS = (*LOADERS, Resize, ResizeEdge, CenterCrop, PackInputs)


def test_settings(cfg: Any) -> tuple[Compose, int]:
    """The test pipeline and batch size of a config."""
    loader = evaluation_loader(cfg)
    if not loader:
        raise UsageError('The config has no test_dataloader to say how images are prepared. Add one.')
    return Compose(with_our_loader(innermost(loader['dataset'])['pipeline'])), loader.get('batch_size', 64)


def has_fixed_features(model: Any) -> bool:
    return isinstance(model, FinetuneClassifier) and model.has_fixed_features


def is_plain(pipeline: Any) -> bool:
    return isinstance(pipeline, Compose) and all(type(step) in _PLAIN_STEPS for step in pipeline.transforms)


def _prepared(images: Sequence[dict], rows: range, prepare: Callable, batch_size: int, name: str) -> Iterator[list]:
    """Threads prepare each batch, a list of images each, while the one before it is in the network."""

    def batches() -> Iterator[list]:
        with ThreadPoolExecutor(DECODING_THREADS) as threads:
            waiting: list = []
            for start in range(0, len(rows) + batch_size, batch_size):
                batch = [images[row] for row in rows[start : start + batch_size]]
                share = -(-len(batch) // DECODING_THREADS) or 1
                parts = [batch[index : index + share] for index in range(0, len(batch), share)]
                ready, waiting = waiting, [threads.submit(prepare, part) for part in parts]
                if ready:
                    yield [image for part in ready for image in part.result()]

    total = -(-len(rows) // batch_size)
    return progress(batches(), f'Features of the {name} images', total) if is_main_process() else batches()


def _network_inputs(model: Any, batch: list[Tensor]) -> Tensor:
    inputs = torch.stack(batch) if len({image.shape for image in batch}) == 1 else batch
    return model.data_preprocessor({'inputs': inputs})['inputs']


def _store_for(model: Any, pipeline: Any) -> FeatureStore:
    if not is_plain(pipeline):
        return FeatureStore(None)
    # Any preprocessor shows its settings in what it makes of one image.
    sample = _network_inputs(model, [torch.arange(3 * 7 * 11, dtype=torch.uint8).view(3, 7, 11)])
    steps = [(type(step).__name__, sorted(vars(step).items())) for step in pipeline.transforms]
    precision = sample.device.type, getattr(model.backbone, 'autocast_dtype', torch.float32)
    method = repr((steps, precision, version('mmlt'), cv2.__version__, PIL.__version__)).encode()
    return FeatureStore(method + sample.cpu().numpy().tobytes() + model.backbone.fingerprint())


@torch.no_grad()
def fixed_features(
    model: Any, images: Sequence[dict], pipeline: Callable, batch_size: int, name: str, rows: range
) -> Iterator[Tensor]:
    """A frozen backbone's output for each batch, on the CPU. Only images that the store lacks are decoded."""
    store = _store_for(model.eval(), pipeline)

    def prepare(part: list[dict]) -> list[tuple]:
        keys = list(map(store.key, part))
        return [
            (key, vector) if vector is not None else load(image, key)
            for image, key, vector in zip(part, keys, store.read(keys))
        ]

    def load(image: dict, key: bytes | None) -> tuple:
        pixels = pipeline(dict(image))['inputs']
        return key if key == store.key(image) else None, pixels  # the file may have changed in between

    for batch in _prepared(images, rows, prepare, batch_size, name):
        keys, values = map(list, zip(*batch))
        if new := [index for index, value in enumerate(values) if torch.is_tensor(value)]:
            vectors = model.backbone(_network_inputs(model, [values[index] for index in new]))[0].float().cpu().numpy()
            store.write([keys[index] for index in new], vectors)
            for index, vector in zip(new, vectors):
                values[index] = vector
        yield torch.from_numpy(np.stack(values))


@torch.no_grad()
def head_inputs(
    model: Any, images: Sequence[dict], pipeline: Callable, batch_size: int, name: str, rows: range | None = None
) -> Iterator[tuple]:
    """What the head is handed for each batch of these images, or of their ``rows``, in order."""
    rows = range(len(images)) if rows is None else rows
    if has_fixed_features(model.eval()):
        for features in fixed_features(model, images, pipeline, batch_size, name, rows):
            yield model.after_backbone(features.to(model.data_preprocessor.device))
        return

    def prepare(part: list[dict]) -> list[Tensor]:
        return [pipeline(dict(image))['inputs'] for image in part]

    for batch in _prepared(images, rows, prepare, batch_size, name):
        yield model.extract_feat(_network_inputs(model, batch))


def on_all_ranks(size: int, width: int, compute: Callable[[range], Iterable[Tensor]]) -> Tensor:
    """All the rows of a matrix, on the CPU, where ``compute`` gives batches of those that it is asked for."""
    rank, world_size = get_dist_info()
    part, done = torch.zeros(-(-size // world_size), width), 0
    for batch in compute(range(rank, size, world_size)):
        part[done : done + len(batch)] = batch
        done += len(batch)
    return part if world_size == 1 else torch.stack(all_gather(part), dim=1).flatten(0, 1)[:size]
