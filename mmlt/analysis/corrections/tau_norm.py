"""τ-normalisation (Kang et al., ICLR 2020, arXiv:1910.09217)."""

import torch

from ..linear_view import Linear
from ..run import Run
from .base import Correction


def tau_norm(head: Linear, tau: float) -> Linear:
    """``w / ‖w‖^τ`` without the bias, brought back to the mean length so that the softmax keeps its sharpness."""
    norms = head.weight.norm(dim=1, keepdim=True).clamp_min(1e-12)
    return Linear(head.weight / norms**tau * norms.mean() / (norms ** (1 - tau)).mean(), torch.zeros_like(head.bias))


class TauNorm(Correction):
    name, setting = 'tau-norm', 'tau'
    grid = tuple(step / 10 for step in range(21))

    def applies(self, run: Run) -> bool:
        return run.view.has_features

    def head(self, run: Run, value: float) -> Linear:
        return tau_norm(run.view.plain, value)
