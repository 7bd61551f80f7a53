"""Fit a balanced, calibrated linear head to fixed features.

The features are standardised and partly whitened by their covariance within classes. On them, a logistic regression
with logit adjustment is solved by L-BFGS. Cross-validation chooses its L2 penalty and the scale of its logits,
and how much any outside images weigh.
"""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...prior import RULED_OUT
from ...progress import progress

_WHITENING = 0.3  # the share of the covariance, against the identity
_PENALTIES = (0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6)  # beside the mean loss
_OUTSIDE_WEIGHTS = (0.003, 0.01, 0.03, 0.1, 0.3)
_MOST_FOR_ALL_CLASSES = 4.0  # the best penalty is near 1 over their number
_LEAST_SPREAD = 0.1  # of a channel, as a share of the mean
_FOLDS = 5
_ENOUGH_HELD_OUT = 4000  # images; a large set needs only some of its folds
_LOGITS_AT_ONCE = 1 << 24  # with thousands of classes, this also limits the folds


class Fit(NamedTuple):
    """``balanced_accuracy`` is that of the cross-validation, and ``None`` where no class has two groups."""

    weight: Tensor
    bias: Tensor
    penalty: float
    scale: float
    balanced_accuracy: float | None
    outside_weight: float


class Outside(NamedTuple):
    """The features of images of no class, and the soft target that their balanced logits are pulled towards."""

    features: Tensor
    target: Tensor


class Regression:
    """One training set, solved for one penalty after another. Each solution starts from the last."""

    def __init__(self, features: Tensor, labels: Tensor, num_classes: int, outside: Outside | None = None) -> None:
        self._labels, self.counts = labels, torch.bincount(labels, minlength=num_classes)
        self._mean, spread = features.mean(0), features.std(0, correction=0)
        # A ReLU channel that hardly fired on these images would otherwise be huge on the next one.
        inverse_spread = 1 / spread.clamp_min(_LEAST_SPREAD * spread.mean() + 1e-6)
        standard = (features - self._mean).mul_(inverse_spread)
        axes = _whitening_axes(standard, labels, self.counts)
        self._inputs, self._axes = standard @ axes, inverse_spread[:, None] * axes
        self._offsets = self.counts.log().clamp_min(RULED_OUT)
        self._solution = features.new_zeros(num_classes, axes.shape[1] + 1)  # the bias comes last
        self._outside = outside and Outside((outside.features - self._mean) @ self._axes, outside.target)

    def solve(self, penalty: float, tolerance: float = 1e-5, outside_weight: float = 0.0) -> tuple[Tensor, Tensor]:
        """The weight and bias that take the features, as they were given, to balanced logits."""
        # In units of a rough curvature, L-BFGS needs far fewer steps for the rare classes.
        variances = F.pad(self._inputs.var(0, correction=0), (0, 1), value=1)
        penalties = F.pad(torch.full_like(variances[:-1], penalty), (0, 1))
        units = (0.1 * self.counts.clamp_min(1)[:, None] / len(self._labels) * variances + penalties).rsqrt()
        position = self._solution / units

        def objective() -> Tensor:
            solution = position * units
            loss, gradient = self._loss_and_gradient(solution)
            if self._outside and outside_weight:
                more_loss, more_gradient = self._outside_loss_and_gradient(solution, self._outside)
                loss, gradient = loss + outside_weight * more_loss, gradient + outside_weight * more_gradient
            position.grad = (gradient + penalties * solution) * units
            return loss + (penalties * solution.square()).sum() / 2

        settings = dict(max_iter=500, history_size=10, tolerance_change=tolerance, line_search_fn='strong_wolfe')
        torch.optim.LBFGS([position], **settings).step(objective)  # type: ignore[arg-type]
        self._solution = position * units
        weight = self._solution[:, :-1] @ self._axes.T
        return weight, (self._solution[:, -1] - weight @ self._mean).masked_fill(self.counts == 0, RULED_OUT)

    def _loss_and_gradient(self, solution: Tensor) -> tuple[Tensor, Tensor]:
        loss, gradient = solution.new_zeros(()), torch.zeros_like(solution)
        rows = max(1, _LOGITS_AT_ONCE // len(solution))
        for inputs, labels in zip(self._inputs.split(rows), self._labels.split(rows)):
            log_shares = F.linear(inputs, solution[:, :-1], solution[:, -1] + self._offsets).log_softmax(1)
            loss += F.nll_loss(log_shares, labels, reduction='sum')
            errors = log_shares.clamp_min_(-50).exp_()  # denormal numbers would slow the product down
            errors[torch.arange(len(labels)), labels] -= 1
            gradient[:, :-1] += errors.T @ inputs
            gradient[:, -1] += errors.sum(0)
        return loss / len(self._labels), gradient / len(self._labels)

    def _outside_loss_and_gradient(self, solution: Tensor, outside: Outside) -> tuple[Tensor, Tensor]:
        loss, gradient = solution.new_zeros(()), torch.zeros_like(solution)
        target, ruled_out = outside.target * (self.counts > 0), RULED_OUT * (self.counts == 0)
        for inputs in outside.features.split(max(1, _LOGITS_AT_ONCE // len(solution))):
            log_shares = F.linear(inputs, solution[:, :-1], solution[:, -1] + ruled_out).log_softmax(1)
            loss -= (log_shares @ target).sum()
            errors = log_shares.clamp_min_(-50).exp_().mul_(target.sum()).sub_(target)
            gradient += errors.T @ F.pad(inputs, (0, 1), value=1)
        return loss / len(outside.features), gradient / len(outside.features)


def _whitening_axes(standard: Tensor, labels: Tensor, counts: Tensor) -> Tensor:
    size, width = standard.shape
    if size < width:  # the solution lies in the span of the images
        span = torch.linalg.qr(standard.T).Q
        return span @ _scaled_axes(standard @ span, labels, counts, width)
    return _scaled_axes(standard, labels, counts, width)


def _scaled_axes(features: Tensor, labels: Tensor, counts: Tensor, width: int) -> Tensor:
    sums = features.new_zeros(len(counts), features.shape[1]).index_add_(0, labels, features)
    residuals = features - (sums / counts.clamp_min(1)[:, None])[labels]
    variances, axes = torch.linalg.eigh((residuals.T @ residuals / len(features)).double())
    relative = variances.clamp_min(0) / (variances.sum() / width).clamp_min(1e-6)
    return (axes * (_WHITENING * relative + 1 - _WHITENING).rsqrt()).to(features.dtype)


def held_out_folds(labels: np.ndarray, groups: np.ndarray) -> Iterator[np.ndarray]:
    """Masks of whole groups, with each class spread evenly. No fold takes all the images of a class."""
    counts = np.bincount(labels)
    groups = np.unique(groups, return_inverse=True)[1]
    rarest_first = np.lexsort((labels, counts[labels]))
    group_class = labels[rarest_first[np.unique(groups[rarest_first], return_index=True)[1]]]
    order = np.lexsort((np.random.default_rng(0).random(len(group_class)), group_class))
    folds = max(_FOLDS, len(labels) // _ENOUGH_HELD_OUT)
    fold_of_row, served = np.argsort(order)[groups] % folds, 0
    for fold in range(folds):
        held = fold_of_row == fold
        emptied = np.bincount(labels[held], minlength=len(counts)) == counts
        held &= ~np.isin(groups, groups[emptied[labels]])
        if held.any() and served < _ENOUGH_HELD_OUT:
            served += held.sum()
            yield held


def calibrate(logits: Tensor, labels: Tensor, weights: Tensor) -> tuple[float, float]:
    """The scale of the logits with the least weighted cross-entropy, and that cross-entropy.

    As in Platt scaling, one image's worth of doubt is spread over the labels. Without it, a few images that are all
    right would make every answer certain.
    """
    weights, doubt = weights / weights.sum(), 1 / (len(labels) + 1)
    target = (1 - doubt) * logits.gather(1, labels[:, None])[:, 0] + doubt * logits.mean(1)
    low, high = math.log(1e-2), math.log(1e2)
    for _ in range(14):  # the loss is convex in the scale
        middle = (low + high) / 2
        slope = weights @ (((math.exp(middle) * logits).softmax(1) * logits).sum(1) - target)
        low, high = (low, middle) if slope > 0 else (middle, high)
    scale = math.exp((low + high) / 2)
    return scale, float(weights @ ((scale * logits).logsumexp(1) - scale * target))


class _Trial(NamedTuple):
    loss: float
    penalty: float
    outside_weight: float
    logits: Tensor


def _cross_validate(
    features: Tensor, labels: Tensor, groups: np.ndarray, outside: Outside | None
) -> tuple[float, float, float | None, float]:
    """The fields of ``Fit`` after the weight and bias."""
    present, labels = labels.unique(return_inverse=True)  # without the classes that have no images
    size, outside = len(present), outside and Outside(outside.features, outside.target[present])
    affordable = islice(held_out_folds(labels.cpu().numpy(), groups), max(1, _LOGITS_AT_ONCE // (size * len(labels))))
    masks = [torch.from_numpy(held).to(labels.device) for held in affordable]
    penalties = [penalty for penalty in _PENALTIES if penalty * size <= _MOST_FOR_ALL_CLASSES] or _PENALTIES[-1:]
    if not masks:
        return penalties[0] / 3, 1.0, None, 0.0
    folds = [(Regression(features[~held], labels[~held], size, outside), features[held]) for held in masks]
    truth = torch.cat([labels[held] for held in masks])
    counts = torch.bincount(truth)

    def improved(best: _Trial, settings: list[tuple[float, float]], name: str) -> _Trial:
        for penalty, weight in progress(settings, f'Cross-validating the {name}', len(settings)):
            logits = torch.cat([F.linear(unseen, *fold.solve(penalty, 1e-4, weight)) for fold, unseen in folds])
            loss = calibrate(logits, truth, 1 / counts[truth])[1]
            if loss >= best.loss:
                break
            best = _Trial(loss, penalty, weight, logits)
        return best

    best = improved(_Trial(math.inf, 0.0, 0.0, truth), [(penalty, 0.0) for penalty in penalties], 'head')
    if outside:
        best = improved(best, [(best.penalty, weight) for weight in _OUTSIDE_WEIGHTS], 'pool')
    # Classes count equally in choosing the model, and images in its confidence: new images come as these did.
    scale = calibrate(best.logits, truth, torch.ones_like(truth))[0]
    recalls = torch.bincount(truth, (best.logits.argmax(1) == truth).float()) / counts
    return best.penalty, scale, 100 * float(recalls.nanmean()), best.outside_weight


@torch.no_grad()
def fit_head(
    features: Tensor, labels: Tensor, groups: np.ndarray, num_classes: int, outside: Outside | None = None
) -> Fit:
    """Rows that share a number in ``groups`` are never validated against each other."""
    penalty, scale, balanced_accuracy, outside_weight = _cross_validate(features, labels, groups, outside)
    weight, bias = Regression(features, labels, num_classes, outside).solve(penalty, outside_weight=outside_weight)
    return Fit(scale * weight, scale * bias, penalty, scale, balanced_accuracy, outside_weight)
