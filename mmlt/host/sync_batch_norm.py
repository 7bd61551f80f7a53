"""torch's ``SyncBatchNorm`` runs only on GPUs. Can go when it runs on gloo."""

from typing import Any

import torch
from mmengine.dist import all_reduce
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


class _SumOverRanks(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: Tensor) -> Tensor:
        total = value.clone(memory_format=torch.contiguous_format)
        all_reduce(total)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _SumOverRanks.forward(ctx, gradient)


class CPUSyncBatchNorm(_BatchNorm):
    """Takes over a ``SyncBatchNorm``'s tensors, and trains on the statistics of all ranks' images."""

    def __init__(self, layer: nn.SyncBatchNorm) -> None:
        vars(self).update(vars(layer))

    def _check_input_dim(self, input: Tensor) -> None:
        """Any number of dimensions will do."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return super().forward(input)
        x = input.movedim(1, -1).float()
        rows = x.reshape(-1, self.num_features)
        sums = _SumOverRanks.apply(torch.cat([rows.sum(0), rows.new_tensor([len(rows)])]))
        count = sums[-1].detach()
        mean = sums[:-1] / count
        variance = _SumOverRanks.apply((rows - mean).square().sum(0)) / count
        self._track(mean.detach(), variance.detach() * count / (count - 1))
        x = (x - mean) * torch.rsqrt(variance + self.eps)
        return (x * self.weight + self.bias if self.affine else x).movedim(-1, 1).to(input.dtype)

    def _track(self, mean: Tensor, variance: Tensor) -> None:
        if self.running_mean is not None and self.running_var is not None and self.num_batches_tracked is not None:
            self.num_batches_tracked += 1
            momentum = 1 / int(self.num_batches_tracked) if self.momentum is None else self.momentum
            self.running_mean.lerp_(mean, momentum)
            self.running_var.lerp_(variance, momentum)


def sync_on_cpu(model: nn.Module) -> None:
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.SyncBatchNorm):
                setattr(parent, name, CPUSyncBatchNorm(layer))
