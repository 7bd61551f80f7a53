"""A finished model, opened with no ``Runner``."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope
from mmpretrain.registry import MODELS
from torch import Tensor

from ..engine.features import head_inputs, test_settings
from ..engine.finetune_settings import settled
from ..engine.speed import Speed
from ..engine.weights import load_weights
from ..engine.work_folder import EARLIER, WorkFolder
from ..errors import UsageError
from ..host.safe_loading import peek
from ..record import RunRecord
from .linear_view import LinearView


def find_run(run: str | Path, checkpoint: str | Path | None = None) -> tuple[Path, str]:
    """The config and checkpoint of a work folder, or of a config file with its checkpoint."""
    path = Path(run).expanduser()
    if path.is_dir():
        folder = WorkFolder(path)
        config, found = folder.config(), checkpoint or folder.newest_checkpoint()
        if config and found:
            return config, str(found)
        earlier = f' Earlier runs are in {path / EARLIER}.' if (path / EARLIER).is_dir() else ''
        raise UsageError(
            f'{path} has {"no checkpoint of its run" if config else "no config, or several"}. Name a work folder '
            f'with one of each, or a config file and its checkpoint.{earlier}'
        )
    if not path.is_file() or path.suffix == '.pth' or checkpoint is None:
        raise UsageError(f'{path} is not a work folder. Name one, or a config file and its checkpoint.')
    return path, str(checkpoint)


class Model:
    """Gives features and logits for any images, with any head.

    Attributes:
        classes: the class names in label order.
        network: the mmpretrain classifier, in evaluation mode.
    """

    def __init__(self, cfg: Config, checkpoint_path: str) -> None:
        cfg = settled(cfg, checkpoint_path)
        self.cfg, self.checkpoint_path = cfg, checkpoint_path
        self.checkpoint = peek(checkpoint_path)
        self.record = RunRecord.of(self.checkpoint)
        settings = {'data_preprocessor': cfg.get('data_preprocessor'), **cfg.model}
        with self.scope():
            network = MODELS.build(copy.deepcopy({key: value for key, value in settings.items() if value is not None}))
            self.pipeline, self.batch_size = test_settings(cfg)
        if getattr(network, 'head', None) is None:
            raise UsageError(f'{type(network).__name__} has no head of its own, which this command needs')
        load_weights(network, self.checkpoint, checkpoint_path)
        self.network = revert_sync_batchnorm(network).to(get_device()).eval().requires_grad_(False)
        Speed.from_config(cfg.get('speed', {})).apply(self.network, get_device())
        size = getattr(network.head, 'num_classes', len(self.record.classes))
        self.classes = self.record.classes if len(self.record.classes) == size else tuple(map(str, range(size)))
        self.view = LinearView(self.network.head, size)

    def scope(self) -> Any:
        """The context in which this config's parts are built."""
        return DefaultScope.overwrite_default_scope(self.cfg.get('default_scope') or 'mmpretrain')

    def feature_batches(self, images: Sequence[dict], name: str, pipeline: Any = None) -> Iterator[Tensor]:
        """What ``view``'s weights take. Each image is a dict with ``img_path``, or with its pixels as ``img``."""
        batches = head_inputs(self.network, images, pipeline or self.pipeline, self.batch_size, name)
        return map(self.view.features, batches)

    def features(self, images: Sequence[dict], name: str) -> Tensor:
        return torch.cat(list(self.feature_batches(images, name)))
