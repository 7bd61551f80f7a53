"""cRT and LWS on stored features (Kang et al., ICLR 2020, arXiv:1910.09217)."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ..progress import progress
from .linear_view import Linear

_BATCH = 128
_FEWEST_STEPS = 200


def _fit_balanced(name: str, logits_of: Callable, parameters: list[Tensor], labels: Tensor, epochs: int) -> None:
    steps = max(epochs * math.ceil(len(labels) / _BATCH), _FEWEST_STEPS)
    bounds = (1 / labels.bincount()[labels].double()).cumsum(0)
    draws = torch.rand(steps, _BATCH, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    optimizer = torch.optim.SGD([parameter.requires_grad_() for parameter in parameters], lr=0.1, momentum=0.9)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for rows in progress(torch.searchsorted(bounds, draws * bounds[-1]), name, steps):
        optimizer.zero_grad()
        F.cross_entropy(logits_of(rows), labels[rows]).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        schedule.step()
    for parameter in parameters:
        parameter.requires_grad_(False)


def crt(features: Tensor, labels: Tensor, num_classes: int) -> Linear:
    """A new head, from 10 class-balanced epochs."""
    # Centred and brought to one length, so that one learning rate suits every backbone.
    centre = features.mean(dim=0)
    unit = features.var(dim=0).sum().sqrt().clamp_min(1e-12) / 5
    weight, bias = torch.zeros(num_classes, features.shape[1]), torch.zeros(num_classes)
    _fit_balanced(
        'cRT', lambda rows: F.linear((features[rows] - centre) / unit, weight, bias), [weight, bias], labels, 10
    )
    return Linear(weight / unit, bias - weight @ centre / unit)


def lws(head: Linear, features: Tensor, labels: Tensor) -> Linear:
    """One scale a class, from 5 class-balanced epochs."""
    scales = torch.ones(len(head.weight))
    _fit_balanced('LWS', lambda rows: F.linear(features[rows], *head) * scales, [scales], labels, 5)
    return Linear(head.weight * scales[:, None], head.bias * scales)


def tau_norm(head: Linear, tau: float) -> Linear:
    """``w / ‖w‖^τ`` without the bias, brought back to the mean length so that the softmax keeps its sharpness."""
    norms = head.weight.norm(dim=1, keepdim=True).clamp_min(1e-12)
    return Linear(head.weight / norms**tau * norms.mean() / (norms ** (1 - tau)).mean(), torch.zeros_like(head.bias))
