"""A pretrained timm network as a backbone."""

import argparse
import hashlib
import re
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...errors import UsageError
from ...host.safe_loading import load_from_disk
from .adapters import attach_adapters

_HUB_PREFIXES = ('hf-hub:', 'hf_hub:')
_WEIGHT_KEYS = ('state_dict_ema', 'model_ema', 'state_dict', 'model')  # in timm's order of preference
_MOST_UNFUSED_PATCHES = 512


def _timm() -> Any:
    try:
        import timm
    except ImportError as error:
        raise UsageError('Pretrained backbones come from timm. Run `pip install timm`.') from error
    return timm


def _first_line(error: Exception) -> str:
    return str(error).partition('\n')[0][:160]


def hub_architecture(model_name: str) -> dict | None:
    """What builds an ``hf-hub:`` model without the hub: the arguments of ``timm.create_model``."""
    if not model_name.startswith(_HUB_PREFIXES):
        return None
    try:
        _, name, arguments = _timm().models.load_model_config_from_hf(model_name.partition(':')[2])
    except Exception as error:  # the hub's client has its own
        raise UsageError(
            f'Could not read {model_name} as a timm model ({_first_line(error)}). Check the name and the network.'
        ) from error
    return {'model_name': name, **{key: value for key, value in arguments.items() if key != 'num_classes'}}


def patch_size(architecture: dict) -> int:
    """timm's patch convolution drops the pixels that do not fill a patch."""
    named = re.search(r'patch(\d+)|^(?:mixer|gmlp)_[a-z](\d+)', architecture['model_name'])
    size = architecture.get('patch_size') or (named and int(named[1] or named[2])) or 1
    return size if isinstance(size, int) else max(size)


@MODELS.register_module()
class TimmFeatures(BaseModule):
    """Pooled features of RGB images from 0 to 255, which it resizes and normalises as the network expects.

    The pretrained weights are fetched when training starts, so testing a checkpoint needs no network.

    Args:
        model_name: any name that ``timm.create_model`` knows, ``hf-hub:OWNER/NAME`` included.
        weights: a local ``.safetensors`` file or checkpoint of that model, in place of the download.
        size: the side in pixels at which the network sees the images.
        patch_statistics: also give each channel's maximum and deviation over the image, which notice small details.
        architecture: what ``hub_architecture`` gave, so that the hub is not asked again.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        model_name: str,
        weights: str | None = None,
        size: int = 224,
        patch_statistics: bool = False,
        architecture: dict | None = None,
    ) -> None:
        super().__init__()
        self.model_name, self.weights, self.size, self.patch_statistics = model_name, weights, size, patch_statistics
        self._architecture = architecture or hub_architecture(model_name) or {'model_name': model_name}
        self._fingerprint: tuple[list, bytes] = [], b''
        self.adapters = nn.ModuleList()
        try:
            self.network = self._create(self._architecture)
            for name, value in self._normalisation(self.network).items():
                self.register_buffer(name, value)
            self.out_channels = self._width()
        except (RuntimeError, AssertionError) as error:
            raise UsageError(f'{model_name} does not run at {size} px. Change model.backbone.size.') from error

    def _create(self, source: dict, **options: Any) -> Any:
        timm = _timm()
        try:
            takes_any_size = not timm.get_pretrained_cfg(self._architecture['model_name']).fixed_input_size
        except (AttributeError, RuntimeError) as error:
            raise UsageError(f'timm has no model {self.model_name!r}. timm.list_pretrained() names them.') from error
        size = {} if takes_any_size else {'img_size': self.size}
        return timm.create_model(**{**source, **size}, num_classes=0, **options)

    @staticmethod
    def _normalisation(network: Any) -> dict[str, Tensor]:
        return {name: 255 * torch.tensor(network.pretrained_cfg[name]).view(-1, 1, 1) for name in ('mean', 'std')}

    @torch.no_grad()
    def _width(self) -> int:
        return self.eval()(torch.zeros(1, 3, self.size, self.size))[0].shape[1]

    def add_adapters(self, num_classes: int) -> None:
        refusal = UsageError(f"Adapters go into transformer blocks, which {self.model_name} lacks. Use tune='all'.")
        try:
            self.adapters = attach_adapters(self.network, num_classes)
            self._width()
        except (AttributeError, RuntimeError) as error:
            raise refusal from error
        if not self.adapters:
            raise refusal

    def unfuse_attention(self) -> None:
        """For bf16 on a CPU, where plain products are faster. With large images they would cost too much memory."""
        if 0 < getattr(getattr(self.network, 'patch_embed', None), 'num_patches', 0) <= _MOST_UNFUSED_PATCHES:
            for module in self.network.modules():
                if hasattr(module, 'fused_attn'):
                    module.fused_attn = False

    def _pretrained(self) -> Any:
        name = {'model_name': self.model_name}
        if self.weights is None:
            return self._create(name, pretrained=True)
        state = _local_weights(str(self.weights))
        # timm renames keys, and is silent about those that it misses. Such weights stay random, so two copies differ.
        first, second = (
            self._create(name, pretrained=True, pretrained_cfg_overlay=dict(state_dict=dict(state))) for _ in range(2)
        )
        for (key, value), other in zip(first.named_parameters(), second.parameters()):
            if not torch.equal(value, other):
                raise ValueError(f'there is no {key}')
        return first

    def init_weights(self) -> None:
        try:
            pretrained = self._pretrained()
        except (UsageError, FileNotFoundError):
            raise
        except Exception as error:  # the hub's client and each model's weight filter have their own
            remedy = (
                f'Check that {self.weights} is of that model.'
                if self.weights
                else 'Fetch model.safetensors from huggingface.co, and add --cfg-options model.backbone.weights=PATH.'
            )
            reason = _first_line(error)
            raise UsageError(f'Could not load the weights of {self.model_name} ({reason}). {remedy}') from error
        self.network.load_state_dict(pretrained.state_dict())
        for name, value in self._normalisation(pretrained).items():
            self.get_buffer(name).copy_(value)
        self.is_init = True

    def fingerprint(self) -> bytes:
        """A digest of all that its output depends on. It is worked out again only after a weight has changed."""
        state = self.state_dict(keep_vars=True)
        versions = [(value.data_ptr(), value._version) for value in state.values()]
        if versions != self._fingerprint[0]:
            settings = (self._architecture, self.size, self.patch_statistics, _timm().__version__, list(state))
            digest = hashlib.sha256(repr(settings).encode())
            for value in state.values():
                digest.update(value.detach().cpu().flatten().view(torch.uint8).numpy().data)
            self._fingerprint = versions, digest.digest()
        return self._fingerprint[1]

    def forward(self, images: Tensor) -> tuple[Tensor]:
        if images.shape[2:] != (self.size, self.size):
            images = F.interpolate(images, (self.size, self.size), mode='bilinear', antialias=True)
        images = (images - self.mean) / self.std
        if not self.patch_statistics:
            return (self.network(images),)
        maps = self.network.forward_features(images)
        parts = [self.network.forward_head(maps).float()]
        if torch.is_tensor(maps) and maps.ndim > 2:
            patches = self._patches(maps).float()
            parts += [patches.amax(1), (patches.var(1, correction=0) + 1e-12).sqrt()]
        return (torch.cat(parts, dim=1),)

    def _patches(self, maps: Tensor) -> Tensor:
        """Images × places × channels, from any of timm's layouts."""
        if maps.ndim == 3:
            return maps[:, getattr(self.network, 'num_prefix_tokens', 0) :]
        return maps.flatten(2).transpose(1, 2) if maps.shape[1] == self.network.num_features else maps.flatten(1, 2)


def _local_weights(name: str) -> dict:
    if name.endswith('.safetensors'):
        from safetensors.torch import load_file

        return load_file(Path(name).expanduser())
    with torch.serialization.safe_globals([argparse.Namespace]):  # timm's train.py saves its arguments
        checkpoint = load_from_disk(name)
    weights = next((checkpoint[key] for key in _WEIGHT_KEYS if isinstance(checkpoint.get(key), dict)), checkpoint)
    return _timm().models.clean_state_dict(weights)
