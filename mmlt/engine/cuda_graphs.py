"""Replay a backbone's training passes as CUDA graphs. A small network spends its time launching kernels.

``torch.cuda.make_graphed_callables`` would move BatchNorm's statistics as it warms up, and replay its one recording
whatever has changed since: the batch's size, a frozen layer, or a buffer that a hook has replaced.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

_WARM_UP_PASSES = 2


class _Recording:
    """One forward and one backward pass, on memory that stays in place."""

    def __init__(self, backbone: nn.Module, images: Tensor) -> None:
        self.images = images.clone()
        self.awaits_backward = False
        # Aliases keep the recording apart from the autograd state of the real parameters.
        aliases = {name: value.detach().requires_grad_() for name, value in _trained(backbone).items()}

        def forward() -> tuple[Tensor, ...]:
            return functional_call(backbone, aliases, (self.images,))

        def backward(outputs: tuple[Tensor, ...], gradients: list[Tensor]) -> tuple[Tensor, ...]:
            return torch.autograd.grad(outputs, list(aliases.values()), gradients)

        buffers = [(buffer, buffer.clone()) for buffer in backbone.buffers()]
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_PASSES):
                outputs = forward()
                self.output_gradients = [torch.zeros_like(output) for output in outputs]
                backward(outputs, self.output_gradients)
        torch.cuda.current_stream().wait_stream(stream)
        for buffer, before in buffers:  # warming up has moved BatchNorm's statistics
            buffer.copy_(before)

        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        # 'thread_local' lets a loader's thread go on pinning memory.
        with torch.cuda.graph(self.forward, stream=stream, capture_error_mode='thread_local'):
            outputs = forward()
        with torch.cuda.graph(self.backward, self.forward.pool(), stream, capture_error_mode='thread_local'):
            self.gradients = backward(outputs, self.output_gradients)
        self.outputs = [output.detach() for output in outputs]


class _Replay(torch.autograd.Function):
    """Gives out copies, as the next replay overwrites the recording's own memory."""

    @staticmethod
    def forward(ctx: Any, recording: _Recording, images: Tensor, *parameters: Tensor) -> tuple[Tensor, ...]:
        ctx.recording, recording.awaits_backward = recording, True
        recording.images.copy_(images)
        recording.forward.replay()
        return tuple(output.clone() for output in recording.outputs)

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        recording = ctx.recording
        if not recording.awaits_backward:
            raise RuntimeError('A recorded pass runs backward once. Set speed.cuda_graphs=False.')
        recording.awaits_backward = False
        torch._foreach_copy_(recording.output_gradients, output_gradients)
        recording.backward.replay()
        return None, None, *torch._foreach_mul(recording.gradients, 1)


def _trained(backbone: nn.Module) -> dict[str, nn.Parameter]:
    return {name: value for name, value in backbone.named_parameters() if value.requires_grad}


class GraphedForward:
    """Stands in for ``backbone.forward``. It records the first training batch, and replays it for all like it.

    Any other call runs as usual: evaluation, a smaller last batch, or a backbone that was frozen since. It records
    again for a larger batch, as when a pool opens, and when a hook has replaced a tensor, as ``PreciseBNHook`` does.
    """

    def __init__(self, backbone: nn.Module) -> None:
        self._backbone = backbone
        self._usual: Callable = type(backbone).forward
        self._modules: list[nn.Module] = []
        self._parameters: list[nn.Parameter] = []
        self._addresses: list[int] = []
        self._recorded_for: tuple | None = None
        self._recording: _Recording | None = None

    def __reduce__(self) -> tuple:
        return type(self), (self._backbone,)  # a copy of the model, such as EMAHook's, starts with no recording

    def __call__(self, images: Tensor) -> tuple[Tensor, ...]:
        trains = self._backbone.training and torch.is_grad_enabled()
        if trains and images.is_cuda and not images.requires_grad and (recording := self._recording_for(images)):
            return _Replay.apply(recording, images, *(value for value in self._parameters if value.requires_grad))
        return self._usual(self._backbone, images)

    def _recording_for(self, images: Tensor) -> _Recording | None:
        if self._recorded_for is None or len(images) > self._recorded_for[0][0]:
            self._record(images)
        if not self._recording or self._recording.awaits_backward or self._recorded_for != self._conditions(images):
            return None
        if self._addresses != self._current_addresses():
            self._record(images)
        return self._recording

    def _record(self, images: Tensor) -> None:
        self._modules, self._parameters = list(self._backbone.modules()), list(self._backbone.parameters())
        self._recorded_for, self._addresses = self._conditions(images), self._current_addresses()
        self._recording = None
        if _trained(self._backbone) and not any(module._forward_hooks for module in self._modules[1:]):
            with torch.autocast('cuda', torch.get_autocast_dtype('cuda'), torch.is_autocast_enabled('cuda'), False):
                self._recording = _Recording(self._backbone, images)

    def _conditions(self, images: Tensor) -> tuple:
        return (
            images.shape,
            [(module.training, len(module._forward_hooks), vars(module).get('momentum')) for module in self._modules],
            [value.requires_grad for value in self._parameters],
        )

    def _current_addresses(self) -> list[int]:
        tables = (table for module in self._modules for table in (module._parameters, module._buffers))
        return [value.data_ptr() for table in tables for value in table.values() if value is not None]
