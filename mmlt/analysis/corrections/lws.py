"""Learnable weight scaling (Kang et al., ICLR 2020, arXiv:1910.09217)."""

import torch
from torch import Tensor

from ..linear_view import Linear
from ..run import Run
from .base import Correction
from .refit import fit_balanced


def lws(head: Linear, features: Tensor, labels: Tensor) -> Linear:
    """One scale a class, from 5 class-balanced epochs."""
    scales = torch.ones(len(head.weight))
    fit_balanced('LWS', lambda rows: head.logits(features[rows]) * scales, [scales], labels, 5)
    return Linear((head.weight.t() * scales).t(), head.bias * scales)


class Lws(Correction):
    name = 'lws'
    rule = 'LWS, which has no setting to tune.'

    def head(self, run: Run, value: float) -> Linear:
        return lws(run.view.plain, *run.features('train'))
