"""The fit of `finetune`'s head."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp

from mmlt.models.heads import fit
from mmlt.models.heads.fit import Outside, Regression, calibrate, fit_head, held_out_folds


def blobs(counts, width, gap, seed=0):
    labels = torch.repeat_interleave(torch.tensor(counts))
    noise = torch.randn(len(labels), width, generator=torch.Generator().manual_seed(seed))
    return noise + gap * F.one_hot(labels, width), labels


@pytest.mark.parametrize(('width', 'eta'), [(4, 0.0), (40, 0.0), (4, 0.5)])
def test_the_regression_reaches_the_optimum_that_scipy_finds(width, eta, monkeypatch):
    monkeypatch.setattr(fit, '_LOGITS_AT_ONCE', 21)
    features, labels = blobs([20, 6, 2], width, 1.0)
    features = features * torch.linspace(2, 9, width) + 5
    x, y = features.double().numpy(), labels.numpy()
    outside = Outside(4 * blobs([9], width, 2.0, seed=1)[0], torch.tensor([0.1, 0.5, 0.7]))
    x, pool = ((rows - x.mean(0)) / x.std(0) for rows in (x, outside.features.numpy()))
    residuals = x - np.stack([x[y == j].mean(0) for j in range(3)])[y]
    within = residuals.T @ residuals
    metric = fit._WHITENING * within / (np.trace(within) / width) + (1 - fit._WHITENING) * np.eye(width)

    def loss(flat):
        weight = flat[3:].reshape(3, width)
        logits = x @ weight.T + flat[:3] + np.log([20, 6, 2])
        closed = np.mean(logsumexp(logits, 1) - logits[range(28), y]) + 0.05 * np.trace(weight @ metric @ weight.T)
        return closed - eta * np.mean(log_softmax(pool @ weight.T + flat[:3], 1) @ [0.1, 0.5, 0.7])

    best = minimize(loss, np.zeros(3 + 3 * width), tol=1e-7).x
    expected = torch.tensor(x @ best[3:].reshape(3, width).T + best[:3]).float().softmax(1)
    found = F.linear(features, *Regression(features, labels, 3, outside).solve(0.1, 1e-9, eta)).softmax(1)
    torch.testing.assert_close(found, expected, atol=3e-3, rtol=0)


def test_calibration_by_hand():
    # Six of eight are right by one logit, and a ninth of doubt is spread over both labels.
    logits, labels = torch.eye(2)[[0, 0, 0, 1, 1, 1, 1, 0]], torch.tensor([0] * 4 + [1] * 4)
    share = (8 / 9) * 0.75 + 1 / 18
    assert calibrate(logits, labels, torch.ones(8))[0] == pytest.approx(np.log(share / (1 - share)), rel=1e-3)


def test_skewed_classes_give_balanced_and_calibrated_answers():
    features, labels = blobs([1500, 300, 60], 30, 1.5)
    result = fit_head(features, labels, np.arange(len(labels)), 3)
    unseen, truth = blobs([3000] * 3, 30, 1.5, seed=1)
    guess = F.linear(unseen, result.weight, result.bias).argmax(1)
    recalls = (guess == truth).float().view(3, -1).mean(1)
    assert recalls.min() > 0.65  # the Bayes classifier has 0.77 in each class
    unseen, truth = blobs([7500, 1500, 300], 30, 1.5, seed=2)
    confidence, guess = F.linear(unseen, result.weight, result.bias).softmax(1).max(1)
    assert abs(confidence.mean() - (guess == truth).float().mean()) < 0.03


def test_groups_keep_copies_from_flattering_the_validation():
    features, labels = blobs([30, 30], 80, 0.0)
    features, labels, groups = features.repeat(4, 1), labels.repeat(4), np.tile(np.arange(60), 4)
    together, apart = (fit_head(features, labels, numbers, 2) for numbers in (groups, np.arange(240)))
    assert together.balanced_accuracy < 65 and apart.balanced_accuracy > 95
    assert F.linear(blobs([99], 80, 0.0, seed=1)[0], together.weight, together.bias).softmax(1).max() < 0.8


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(-3, 12)), min_size=1, max_size=60))
def test_folds_hold_whole_groups_and_never_a_whole_class(rows):
    labels, groups = map(np.array, zip(*rows))
    folds = list(held_out_folds(labels, groups))
    assert np.max(sum(folds)) <= 1
    for held in folds:
        assert not set(groups[held]) & set(groups[~held])
        assert set(labels[~held]) == set(labels)


@pytest.mark.parametrize('counts', [[1, 1, 1], [9, 0, 1], [2, 2, 0]])
def test_classes_of_one_image_or_none(counts):
    features, labels = blobs(counts, 8, 9.0)
    features[:, -1] = 3  # a dead channel
    result = fit_head(features, labels, np.arange(len(labels)), 3)
    logits = F.linear(features, result.weight, result.bias)
    assert logits.isfinite().all() and torch.equal(logits.argmax(1), labels)
    assert (result.balanced_accuracy is None) == (max(counts) == 1)


def test_a_channel_that_seldom_fires_does_not_ruin_the_confidence():
    features, labels = blobs([40, 40], 40, 3.0)
    features[:, 20:] *= 1e-4
    features[range(0, 80, 4), range(20, 40)] = 1
    result = fit_head(features, labels, np.arange(80), 2)
    assert F.linear(features, result.weight, result.bias).softmax(1).amax(1).mean() > 0.9
