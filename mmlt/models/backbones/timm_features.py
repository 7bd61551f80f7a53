"""A pretrained timm network as a backbone."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmpretrain.registry import MODELS
from torch import Tensor

from ...errors import UsageError
from ...host.safe_loading import load_from_disk


@MODELS.register_module()
class TimmFeatures(BaseModule):
    """Pooled features of RGB images from 0 to 255, which it resizes and normalises as the network expects.

    The pretrained weights are fetched when training starts, so testing a checkpoint needs no network.

    Args:
        model_name: any name that ``timm.create_model`` knows.
        weights: a local ``.safetensors`` or ``.pth`` file of that model, in place of the download.
        size: the side in pixels at which the network sees the images.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, model_name: str, weights: str | None = None, size: int = 224) -> None:
        super().__init__()
        self.model_name, self.weights, self.size = model_name, weights, size
        self.network = self._create(pretrained=False)
        for name in ('mean', 'std'):
            self.register_buffer(name, 255 * torch.tensor(self.network.pretrained_cfg[name]).view(3, 1, 1))
        try:
            with torch.no_grad():
                self.out_channels = self.network.eval()(torch.zeros(1, 3, size, size)).shape[1]
        except (RuntimeError, AssertionError) as error:
            raise UsageError(f'{model_name} does not run at {size} px. Change model.backbone.size.') from error

    def _create(self, **options: Any) -> Any:
        try:
            import timm
        except ImportError as error:
            raise UsageError('Pretrained backbones come from timm. Run `pip install timm`.') from error
        try:
            takes_any_size = not timm.get_pretrained_cfg(self.model_name).fixed_input_size
        except (AttributeError, RuntimeError) as error:
            raise UsageError(f'timm has no model {self.model_name!r}. timm.list_pretrained() names them.') from error
        size = {} if takes_any_size else {'img_size': self.size}
        return timm.create_model(self.model_name, num_classes=0, **size, **options)

    def init_weights(self) -> None:
        try:
            source = None if self.weights is None else dict(state_dict=self._local_weights(self.weights))
            pretrained = self._create(pretrained=True, pretrained_cfg_overlay=source)
        except (UsageError, FileNotFoundError):
            raise
        except Exception as error:  # the hub's client and each model's weight filter have their own
            reason = str(error).partition('\n')[0][:160]
            raise UsageError(
                f'Could not load the weights of {self.model_name} ({reason}). Fetch its model.safetensors from '
                'huggingface.co/timm, and add --cfg-options model.backbone.weights=PATH.'
            ) from error
        self.network.load_state_dict(pretrained.state_dict())
        self.is_init = True

    @staticmethod
    def _local_weights(name: str) -> dict:
        if name.endswith('.safetensors'):
            from safetensors.torch import load_file

            return load_file(Path(name).expanduser())
        checkpoint = load_from_disk(name)
        return checkpoint.get('state_dict', checkpoint)

    def forward(self, images: Tensor) -> tuple[Tensor]:
        if images.shape[2:] != (self.size, self.size):
            images = F.interpolate(images, (self.size, self.size), mode='bilinear', antialias=True)
        return (self.network((images - self.mean) / self.std),)
