"""The ``speed`` settings of ``LongTailRunner``."""

import ctypes
import platform
from dataclasses import dataclass, fields
from typing import Any

import torch
from mmengine.dist import is_distributed
from torch import nn

from ..errors import UsageError
from ..models import FastNet, ResNet32, TimmFeatures
from .cuda_graphs import GraphedForward

_DTYPES = {'fp32': torch.float32, 'bf16': torch.bfloat16, 'fp16': torch.float16}
_GRAPHED = (FastNet, ResNet32)


@dataclass(frozen=True)
class Speed:
    """``docs/performance.md`` explains each setting."""

    precision: str = 'auto'
    channels_last: bool = True
    batched_input: bool = True
    cache_mb: int | None = None
    keep_memory: bool = True
    cuda_graphs: bool = True
    compile: bool | str = False

    @classmethod
    def from_config(cls, settings: dict) -> 'Speed':
        known = [field.name for field in fields(cls)]
        if unknown := settings.keys() - known:
            raise UsageError(f'speed has no setting {sorted(unknown)[0]!r}. It has {", ".join(known)}.')
        if settings.get('precision', 'auto') not in ('auto', *_DTYPES):
            raise UsageError(f"speed.precision must be 'auto', 'fp32', 'bf16' or 'fp16', not {settings['precision']!r}")
        if not isinstance(size := settings.get('cache_mb') or 0, int) or size < 0:
            raise UsageError(f'speed.cache_mb must be a whole number of megabytes, or None, not {size!r}')
        return cls(**settings)

    @property
    def cache_bytes(self) -> int | None:
        return None if self.cache_mb is None else self.cache_mb << 20

    def dtype(self, device: str) -> torch.dtype:
        if self.precision == 'fp16' and device != 'cuda':
            raise UsageError("speed.precision='fp16' needs a GPU. Use 'auto' or 'bf16'.")
        if self.precision != 'auto':
            return _DTYPES[self.precision]
        if device == 'cuda':
            generation = torch.cuda.get_device_capability()[0]
            return torch.bfloat16 if generation >= 8 else torch.float16 if generation == 7 else torch.float32
        # Emulated bf16 is slower than fp32.
        return torch.bfloat16 if device == 'cpu' and torch.cpu._is_avx512_bf16_supported() else torch.float32

    def apply(self, model: nn.Module, device: str) -> None:
        if self.keep_memory and device == 'cpu':
            keep_freed_memory()
        for module in model.modules():
            if self.channels_last and device in ('cpu', 'cuda') and isinstance(module, nn.Conv2d):
                module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
            if isinstance(module, TimmFeatures) and device == 'cpu' and self.dtype(device) == torch.bfloat16:
                module.unfuse_attention()
        for name, backbone in model.named_modules():
            if name.rpartition('.')[2] != 'backbone':
                continue
            if self.compile:
                mode = self.compile if isinstance(self.compile, str) else None
                backbone.forward = torch.compile(backbone.forward, mode=mode)
            # Only for networks that are known to do the same work on every batch
            elif self.cuda_graphs and device == 'cuda' and type(backbone) in _GRAPHED and not is_distributed():
                backbone.forward = GraphedForward(backbone)
            if not self.channels_last:
                backbone.register_forward_pre_hook(_contiguous_input)
            if (dtype := self.dtype(device)) != torch.float32:
                backbone.autocast_dtype = dtype  # type: ignore[assignment]
                autocast = _BackboneAutocast(device, dtype)
                backbone.register_forward_pre_hook(autocast.enter)
                backbone.register_forward_hook(autocast.leave, always_call=True)


def keep_freed_memory() -> None:
    """glibc hands a step's activations back to the kernel, and the next step pays to fault them in again."""
    if platform.libc_ver()[0] == 'glibc':
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        for megabytes in (32, 256):  # an old glibc refuses more than 32
            libc.mallopt(mmap_threshold, megabytes << 20)


def _contiguous_input(module: nn.Module, args: tuple) -> tuple:
    return (args[0].contiguous(), *args[1:])


def _as_float(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_as_float, value))
    return value.float() if torch.is_tensor(value) and value.is_floating_point() else value


class _BackboneAutocast:
    """Low precision for the backbone alone. In 8 bits of mantissa, logits would tie."""

    def __init__(self, device: str, dtype: torch.dtype) -> None:
        self._device, self._dtype = device, dtype
        self._open: list[torch.autocast] = []

    def enter(self, module: nn.Module, args: tuple) -> None:
        self._open.append(torch.autocast(self._device, self._dtype, cache_enabled=False))
        self._open[-1].__enter__()

    def leave(self, module: nn.Module, args: tuple, output: Any) -> Any:
        self._open.pop().__exit__(None, None, None)
        return _as_float(output)
