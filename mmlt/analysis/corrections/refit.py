"""Class-balanced epochs on stored features."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ...progress import progress

_BATCH = 128
_FEWEST_STEPS = 200


def fit_balanced(name: str, logits_of: Callable, parameters: list[Tensor], labels: Tensor, epochs: int) -> None:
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
