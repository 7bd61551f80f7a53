"""Muon (Jordan et al. 2024) for convolutions, with their norms held fixed as in airbench (arXiv:2404.00498).

``torch.optim.Muon`` takes only matrices. timm's neither fixes the norms nor batches its iteration over layers.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from mmpretrain.registry import OPTIMIZERS
from torch import Tensor

_QUINTIC = (3.4445, -4.7750, 2.0315)


def orthogonalise(matrices: Tensor, steps: int) -> Tensor:
    """Move the singular values of each matrix towards 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT, steps).mT
    a, b, c = _QUINTIC
    x = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp_min(1e-12)
    if x.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False):
        x = x.bfloat16()
    for _ in range(steps):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.to(matrices.dtype)


@OPTIMIZERS.register_module()
class ConvMuon(torch.optim.Optimizer):
    """Nesterov SGD, in which each convolution's update is made orthogonal and its filters keep a mean norm of 1.

    Every convolution must feed a BatchNorm, which makes its scale free to fix.

    Args:
        lr: the rate of the convolutions: about the angle by which a step turns a filter.
        sgd_lr_ratio: the rate of all other parameters, as a multiple of ``lr``.
        weight_decay: of those other parameters.
        steps: of the Newton-Schulz iteration.
    """

    def __init__(
        self,
        params: Iterable,
        lr: float = 0.04,
        sgd_lr_ratio: float = 1.0,
        momentum: float = 0.9,
        weight_decay: float = 0.0,
        steps: int = 3,
    ) -> None:
        settings = dict(lr=lr, sgd_lr_ratio=sgd_lr_ratio, momentum=momentum, weight_decay=weight_decay, steps=steps)
        super().__init__(params, settings)

    def step(self, closure: Callable | None = None) -> Any:
        loss = None if closure is None else closure()
        with torch.no_grad():
            for group in self.param_groups:
                self._step(group)
        return loss

    def _step(self, group: dict) -> None:
        convolutions: dict[torch.Size, list[Tensor]] = defaultdict(list)
        others: list[Any] = []  # the stubs of the _foreach functions refuse tensors here
        for weight in group['params']:
            if weight.grad is not None:
                (convolutions[weight.shape] if weight.ndim == 4 else others).append(weight)
        if others:
            gradients = torch._foreach_add([weight.grad for weight in others], others, alpha=group['weight_decay'])
            updates = self._with_momentum(others, gradients, group['momentum'])
            torch._foreach_sub_(others, torch._foreach_mul(updates, group['lr'] * group['sgd_lr_ratio']))
        for weights in convolutions.values():  # those of one shape go through the iteration together
            updates = self._with_momentum(weights, [weight.grad for weight in weights], group['momentum'])
            filters = _as_matrices(weights)
            filters *= filters.shape[1] ** 0.5 / torch.linalg.matrix_norm(filters, keepdim=True).clamp_min(1e-12)
            filters -= group['lr'] * orthogonalise(_as_matrices(updates), group['steps'])
            moved = filters.view(len(weights), *weights[0].permute(0, 2, 3, 1).shape).permute(0, 1, 4, 2, 3)
            torch._foreach_copy_(weights, moved.unbind())

    def _with_momentum(self, weights: list[Tensor], gradients: Any, momentum: float) -> Any:
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]['momentum_buffer'] = torch.zeros_like(weight)
        buffers = [self.state[weight]['momentum_buffer'] for weight in weights]
        torch._foreach_mul_(buffers, momentum)
        torch._foreach_add_(buffers, gradients)
        return torch._foreach_add(gradients, buffers, alpha=momentum)


def _as_matrices(kernels: Iterable[Tensor]) -> Tensor:
    """One row a filter. Channels go last, as they lie in memory."""
    return torch.stack([kernel.permute(0, 2, 3, 1).flatten(1) for kernel in kernels])
