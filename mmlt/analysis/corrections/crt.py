"""Classifier re-training (Kang et al., ICLR 2020, arXiv:1910.09217)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..linear_view import Linear
from ..run import Run
from .base import Correction
from .refit import fit_balanced


def crt(features: Tensor, labels: Tensor, num_classes: int) -> Linear:
    """A new head, from 10 class-balanced epochs."""
    # Centred and brought to one length, so that one learning rate suits every backbone.
    centre = features.mean(dim=0)
    unit = features.var(dim=0).sum().sqrt().clamp_min(1e-12) / 5
    weight, bias = torch.zeros(num_classes, features.shape[1]), torch.zeros(num_classes)
    fit_balanced(
        'cRT', lambda rows: F.linear((features[rows] - centre) / unit, weight, bias), [weight, bias], labels, 10
    )
    return Linear(weight / unit, bias - weight @ centre / unit)


class Crt(Correction):
    name = 'crt'
    rule = 'cRT, which has no setting to tune.'

    def applies(self, run: Run) -> bool:
        return run.view.has_features

    def head(self, run: Run, value: float) -> Linear:
        return crt(*run.features('train'), run.num_classes)
