import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from mmpretrain.registry import MODELS

from mmlt.errors import UsageError
from mmlt.prior import Prior

pytestmark = pytest.mark.core
COUNTS = [16, 256, 1]
Z = torch.tensor([[0.9, -0.2, 0.1], [0.3, 0.5, -0.7], [-0.1, 0.0, 0.2], [0.6, 0.6, 0.1]])
Y = torch.tensor([0, 1, 2, 1])
CB = torch.tensor([1 / (1 - 0.9999**n) for n in COUNTS])
LOSSES = [
    dict(type='LogitAdjustedLoss'),
    dict(type='LogitAdjustedLoss', reweight_after=0),
    dict(type='ClassBalancedLoss'),
    dict(type='ClassBalancedLoss', gamma=0.5),
    dict(type='LDAMLoss'),
    dict(type='LabelAwareSmoothingLoss'),
    dict(type='OpenSamplingLoss'),
]


def build(kind, **settings):
    return MODELS.build(dict(type=kind, **{'class_counts': COUNTS, **settings}))


def test_logit_adjustment():
    expected = F.cross_entropy(Z + 0.7 * torch.tensor(COUNTS).log(), Y)
    torch.testing.assert_close(build('LogitAdjustedLoss', tau=0.7)(Z, Y), expected)


def test_class_balanced_divides_by_the_summed_weights():
    torch.testing.assert_close(build('ClassBalancedLoss')(Z, Y, avg_factor=4), F.cross_entropy(Z, Y, weight=CB))


def test_class_balanced_focal():
    p = Z.softmax(1)[range(4), Y]
    expected = (CB[Y] * (1 - p) ** 2 * -p.log()).sum() / CB[Y].sum()
    torch.testing.assert_close(build('ClassBalancedLoss', gamma=2.0)(Z, Y), expected)


@pytest.mark.parametrize('cosines', [Z, F.one_hot(Y) * 1.2 - 0.6, F.one_hot(Y) * 0.62, torch.zeros(4, 3)])
def test_ldam_and_its_gradient(cosines):
    cosines = cosines.clone().requires_grad_()
    margins = torch.tensor([0.25, 0.125, 0.5], dtype=torch.float64)
    expected = F.cross_entropy(30 * (cosines.double() - F.one_hot(Y) * margins), Y).float()
    loss = build('LDAMLoss')(cosines, Y)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(value, cosines) for value in (loss, expected)))


def test_label_aware_smoothing():
    smoothing = [0.1 + 0.3 * math.sin(math.pi / 2 * 15 / 255), 0.4, 0.1]
    expected = sum(F.cross_entropy(z, y, label_smoothing=smoothing[y]) for z, y in zip(Z, Y)) / 4
    torch.testing.assert_close(build('LabelAwareSmoothingLoss', smooth_head=0.4, smooth_tail=0.1)(Z, Y), expected)


def test_reweighting_is_deferred_to_a_fraction_of_the_schedule():
    loss = build('ClassBalancedLoss', reweight_after=0.8)
    for epoch, weight in ((159, None), (160, CB)):
        loss.set_prior(Prior.from_counts([1, 1, 1], epoch / 200))  # its own counts override these
        torch.testing.assert_close(loss(Z, Y), F.cross_entropy(Z, Y, weight=weight))


@pytest.mark.parametrize('kind', ['LogitAdjustedLoss', 'ClassBalancedLoss'])
def test_balanced_sampling_leaves_nothing_to_correct(kind):
    loss = build(kind, class_counts=None)
    loss.set_prior(Prior(np.array(COUNTS), np.full(3, 1 / 3)))
    torch.testing.assert_close(loss(Z, Y), F.cross_entropy(Z, Y))


def test_logit_adjustment_corrects_only_what_the_weights_leave():
    expected = F.cross_entropy(Z + (torch.tensor(COUNTS) * CB).log(), Y, weight=CB)
    torch.testing.assert_close(build('LogitAdjustedLoss', reweight_after=0)(Z, Y), expected)


@pytest.mark.parametrize('kind', ['LogitAdjustedLoss', 'LDAMLoss', 'LabelAwareSmoothingLoss'])
def test_soft_targets_mix_the_two_losses(kind):
    loss, other = build(kind), Y.roll(1)
    mixed = loss(Z, 0.3 * F.one_hot(Y) + 0.7 * F.one_hot(other))
    torch.testing.assert_close(mixed, 0.3 * loss(Z, Y) + 0.7 * loss(Z, other))


@pytest.mark.parametrize('config', LOSSES)
@given(counts=st.lists(st.sampled_from([0, 1, 5, 10**6]), min_size=3, max_size=3).filter(any), size=st.floats(0, 1e3))
def test_never_nan(config, counts, size):
    logits = (size * Z).requires_grad_()
    loss = MODELS.build(dict(config, class_counts=counts))(logits, Y)
    loss.backward()
    assert loss.isfinite() and logits.grad.isfinite().all()


@pytest.mark.parametrize('config', LOSSES)
def test_without_counts_the_missing_line_is_named(config):
    with pytest.raises(UsageError, match='custom_hooks = '):
        MODELS.build(config)(Z, Y)


def test_counts_of_the_wrong_length_are_refused():
    with pytest.raises(UsageError, match='2 classes, but the head has 3'):
        build('LDAMLoss', class_counts=[1, 2])(Z, Y)


OMEGA = 3 * torch.tensor([241.0, 1.0, 256.0]) / 498  # (max n + min n − n_j), normalised


def open_term(logits, labels):
    return (OMEGA[labels] * F.cross_entropy(logits, labels, reduction='none')).mean()


@pytest.mark.parametrize(
    'closed',
    [
        dict(type='CrossEntropyLoss'),
        dict(type='LabelSmoothLoss', label_smooth_val=0.1),
        dict(type='FocalLoss'),
        dict(type='SeesawLoss', num_classes=3),
        dict(type='ClassBalancedLoss', class_counts=COUNTS),
        dict(type='LDAMLoss', class_counts=COUNTS),
    ],
)
def test_open_sampling_around_any_loss(closed):
    loss = build('OpenSamplingLoss', eta=0.5, loss=closed)
    expected = MODELS.build(closed)(Z[:2], Y[:2], avg_factor=2), 0.5 * open_term(Z[2:], Y[2:])
    torch.testing.assert_close(loss(Z, Y + torch.tensor([0, 0, 3, 3]), avg_factor=4), sum(expected))
    torch.testing.assert_close(tuple(loss.terms.values()), expected)
    torch.testing.assert_close(loss(Z, Y + 3), 0.5 * open_term(Z, Y))


def test_open_sampling_with_no_open_image():
    torch.testing.assert_close(build('OpenSamplingLoss')(Z, Y), F.cross_entropy(Z, Y))


def test_open_sampling_weights_mixed_rows_by_their_mass():
    target = torch.tensor([[0.25, 0, 0, 0, 0, 0.75], [0, 1, 0, 0, 0, 0], [0, 0, 0, 1, 0, 0]])
    nll = -Z[:3].log_softmax(1)
    closed = (0.25 * nll[0, 0] + nll[1, 1]) / 1.25
    outside = (0.75 * OMEGA[2] * nll[0, 2] + OMEGA[0] * nll[2, 0]) / 1.75
    torch.testing.assert_close(build('OpenSamplingLoss', eta=1.0)(Z[:3], target), closed + outside)


def test_expected_labels_give_the_mean_over_the_draw():
    drawn, expected = (build('OpenSamplingLoss', eta=1.0, expected=flag) for flag in (False, True))
    mean = sum(OMEGA[label] / 3 * drawn(Z, torch.tensor([0, 1, 3 + label, 3 + label])) for label in range(3))
    torch.testing.assert_close(expected(Z, Y + torch.tensor([0, 0, 3, 3])), mean)
