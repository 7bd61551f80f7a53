"""De-confound-TDE (Tang, Huang and Zhang, NeurIPS 2020, arXiv:2009.12991)."""

import math
from typing import Any

import torch
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from ...errors import UsageError
from ...prior import RULED_OUT, Counts, Prior
from ...protocols import LinearMap, PriorUser, StepsWithOptimizer
from ..losses.prior_left import prior_left
from ..ranks import mean_over_ranks
from ..targets import closed_mass, target_of
from .normalised import NormalisedHead, normalise

_OPTIONAL_STATE = ('unit_mean', 'mean_weight', 'prior_left', 'is_empty')


def _boosted_slope(pull: Tensor, log_prior: Tensor) -> Tensor:
    """Least squares on centred vectors falls short where they correlate loosely. docs/tde.md has the rule."""
    slope = (pull * log_prior).sum() / pull.square().sum().clamp_min(1e-12)
    correlation = torch.cosine_similarity(pull, log_prior, dim=0).abs()
    return slope / correlation.pow(3).clamp_min(3 / 4)


@MODELS.register_module()
class TDEHead(PriorUser, StepsWithOptimizer, NormalisedHead):
    """A normalised head that removes the head classes' pull at test time.

    With features ``x``, weights ``w_i`` and the running mean's direction ``d`` each cut into K slices::

        training    z_i = (τ/K) Σ_k  w_i^k · x^k / ((‖w_i^k‖ + γ) ‖x^k‖)
        inference   z_i − α u_i,   u_i = (τ/K) Σ_k  cos(x^k, d^k) (w_i^k · d^k) / (‖w_i^k‖ + γ)

    Args:
        num_heads: K.
        alpha: a number, or ``'auto'`` to fit the mean of ``u`` to the log prior that training leaves.
        momentum: μ of the running mean, ``m ← μ m + mean(batch)``.
        class_counts: overrides the counts from ``LongTailHook``.

    Example:
        ``model = dict(head=dict(_delete_=True, type='TDEHead', num_classes=10, in_channels=64))``
    """

    feature_mean: Tensor
    unit_mean: Tensor
    mean_weight: Tensor
    prior_left: Tensor
    is_empty: Tensor

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        num_heads: int = 2,
        tau: float = 16.0,
        gamma: float = 1 / 32,
        alpha: float | str = 'auto',
        momentum: float = 0.9,
        loss: dict | nn.Module | None = None,
        class_counts: Counts | None = None,
        topk: int | tuple[int, ...] = (1,),
        cal_acc: bool = False,
        init_cfg: dict | None = None,
    ) -> None:
        if num_heads < 1 or in_channels % num_heads:
            raise UsageError(f"TDEHead's num_heads={num_heads} must divide in_channels={in_channels}")
        if alpha != 'auto' and (isinstance(alpha, str) or not math.isfinite(alpha)):
            raise UsageError(f"TDEHead's alpha must be 'auto' or a number, not {alpha!r}")
        if not (0 <= momentum <= 1 and gamma >= 0 and tau > 0):
            raise UsageError('TDEHead needs momentum from 0 to 1, gamma of 0 or more, and tau above 0')
        super().__init__(num_classes, in_channels, tau, loss, topk, cal_acc, init_cfg)
        self.num_heads, self.gamma, self.alpha, self.momentum = num_heads, gamma, alpha, momentum
        self.register_buffer('feature_mean', torch.zeros(in_channels))
        # A slice's mean cosine with d is the mean of its unit vectors times d, so it is exact for the last d.
        self.register_buffer('unit_mean', torch.zeros(in_channels))
        self.register_buffer('mean_weight', torch.zeros(()))
        # These two follow the prior. They are saved because the host's inferencer reads nothing but the weights.
        self.register_buffer('prior_left', torch.zeros(num_classes))
        self.register_buffer('is_empty', torch.zeros(num_classes, dtype=torch.bool))
        self._pending: Tensor | None = None
        self._knows_prior_left = False
        self.use_own_counts(class_counts)

    def prior_changed(self, prior: Prior) -> None:
        self.require_prior(self.num_classes)
        left = prior_left(self.loss_module, prior)
        self._knows_prior_left = left is not None
        self.prior_left.copy_(torch.zeros(()) if left is None else torch.from_numpy(left))
        self.is_empty.copy_(torch.from_numpy(prior.counts == 0))

    def forward(self, feats: tuple) -> Tensor:
        features = self.pre_logits(feats)
        with torch.autocast(features.device.type, enabled=False):
            units = normalise(features, self.num_heads)
            if self.training:
                return units @ self.effective_weight().T
            units = units - self.current_alpha() * self.along_mean(units)
            # Training pushes a class with no image away from the mean, so the correction would favour it most.
            return units @ self.effective_weight().T + RULED_OUT * self.is_empty

    def as_linear(self, training: bool = False) -> LinearMap:
        if training:
            return LinearMap(self.effective_weight(), self.weight.new_zeros(self.num_classes), self.num_heads)
        return self.at_alpha(self.current_alpha())

    def at_alpha(self, alpha: Tensor | float) -> LinearMap:
        weight = self.effective_weight()
        return LinearMap(weight - alpha * self.along_mean(weight), RULED_OUT * self.is_empty, self.num_heads)

    @property
    def corrects_at_test(self) -> bool:
        return self.alpha != 0

    def describe(self) -> str:
        return f'TDE alpha = {float(self.current_alpha()):.4f} ({"auto" if self.alpha == "auto" else "fixed"})'

    def effective_weight(self) -> Tensor:
        return self.scale / self.num_heads * normalise(self.weight, self.num_heads, self.gamma)

    def loss(self, feats: tuple, data_samples: list[DataSample], **kwargs: Any) -> dict:
        if self.alpha == 'auto' and not self._knows_prior_left:
            self.require_prior(self.num_classes)
            raise UsageError(
                f"TDEHead's alpha='auto' has no rule for how much of the prior "
                f'{type(self.loss_module).__name__} leaves. Give a number, such as alpha=0.5. It plays no '
                'part in training, and `mmlt rebalance` can choose it afterwards.'
            )
        features = self.pre_logits(feats)
        if self.training:
            self._record(features.detach(), data_samples)
            if not self.is_stepped:
                self.after_optimizer_step()
        return super().loss((features,), data_samples, **kwargs)

    def after_optimizer_step(self) -> None:
        """Move the running means by the closed-set images that all ranks saw since the last call."""
        if self._pending is None:
            return
        sums, self._pending = mean_over_ranks(self._pending), None
        usable = (sums[-1] > 0) & sums.isfinite().all()
        batch_means = (sums / sums[-1]).split(self.in_channels)
        for running, batch in zip((self.feature_mean, self.unit_mean, self.mean_weight), batch_means):
            running.copy_(torch.where(usable, self.momentum * running + batch.view_as(running), running))

    def current_alpha(self) -> Tensor | float:
        """The α in use at test time."""
        self._require(self.feature_mean, "TDEHead's feature_mean was never trained", 'Load a checkpoint')
        return self.fitted_alpha() if isinstance(self.alpha, str) else self.alpha

    def fitted_alpha(self) -> Tensor:
        for state in (self.prior_left, self.mean_weight):
            self._require(
                state,
                "The checkpoint lacks what TDEHead's alpha='auto' needs",
                'Set model.head.alpha to a number, or load a checkpoint',
            )
        with torch.no_grad():
            pull = self.effective_weight() @ self.along_mean(self.unit_mean.float() / self.mean_weight)
            present = self.prior_left > 0
            log_prior = torch.where(present, self.prior_left.float(), 1.0).log()
            pull, log_prior = ((v - (v * present).sum() / present.sum()) * present for v in (pull, log_prior))
            return _boosted_slope(pull, log_prior)

    @staticmethod
    def _require(state: Tensor, cause: str, remedy: str) -> None:
        # torch.export cannot branch on a tensor's value.
        if not torch.compiler.is_compiling() and not state.any():
            raise UsageError(f'{cause}. {remedy} that was trained with TDEHead and LongTailHook.')

    def along_mean(self, units: Tensor) -> Tensor:
        """Project each slice onto that of the running mean."""
        direction = normalise(self.feature_mean, self.num_heads).view(self.num_heads, -1)
        cosines = (units.unflatten(-1, direction.shape) * direction).sum(dim=-1, keepdim=True)
        return (cosines * direction).flatten(-2)

    def _record(self, features: Tensor, data_samples: list[DataSample]) -> None:
        mass = closed_mass(target_of(data_samples), self.num_classes)[:, None]
        rows = torch.cat([features.float(), normalise(features, self.num_heads), torch.ones_like(mass)], dim=1)
        sums = (rows * mass).sum(dim=0)
        self._pending = sums if self._pending is None else self._pending + sums

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        # `weight` and `feature_mean` alone are a whole checkpoint for a numeric α.
        for name in _OPTIONAL_STATE:
            state_dict.setdefault(prefix + name, getattr(self, name))
        super()._load_from_state_dict(state_dict, prefix, *args)
