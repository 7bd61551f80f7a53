"""ProCo, self-distillation and MDCS's experts."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from mmpretrain.registry import MODELS
from scipy.special import ive
from support import samples

from mmlt import Prior
from mmlt.engine.hooks.prior import hand_out
from mmlt.errors import UsageError
from mmlt.models import AugmentingPreprocessor, Experts, ExpertsHead, ProCoLoss, ResNet32, SelfDistillationLoss
from mmlt.models.views.proco import contrast_logits


def with_counts(counts, *parts, progress=1.0):
    hand_out(torch.nn.ModuleList(parts), Prior.from_counts(counts, progress))
    return parts


def linear_head(width, loss='CrossEntropyLoss'):
    head = MODELS.build(dict(type='LinearClsHead', num_classes=width, in_channels=width, loss=dict(type=loss)))
    head.load_state_dict({'fc.weight': torch.eye(width), 'fc.bias': torch.zeros(width)})
    return head


@given(st.floats(0.05, 0.999), st.floats(-1, 1), st.sampled_from([0.07, 0.1, 0.5]))
def test_proco_logits_match_the_bessel_function(length, cosine, temperature):
    kappa = 128 * length / (1 - length**2)
    k = math.sqrt(kappa**2 + 2 * kappa * cosine / temperature + temperature**-2)
    g = [math.log(ive(63, x)) + x - 63 * math.log(x) for x in (k, kappa)]
    unit, mean = torch.zeros(2, 1, 128)
    unit[0, 0], unit[0, 1], mean[0, 0] = cosine, math.sqrt(1 - cosine**2), length
    assert float(contrast_logits(unit, mean, temperature)) == pytest.approx(g[0] - g[1], abs=1e-3)


def test_proco_logits_are_finite_for_an_empty_class_and_one_image():
    units = F.normalize(torch.randn(2, 128)).requires_grad_()
    logits = contrast_logits(units, torch.stack([torch.zeros(128), units[0].detach()]), 0.1)
    assert logits[0, 1].item() == pytest.approx(10, abs=0.01) and logits[0, 0] == logits[1, 0]
    assert torch.autograd.grad(logits.sum(), units)[0].isfinite().all()


def test_proco_takes_its_means_over_the_last_epoch_and_this_one():
    head = linear_head(2)
    (term,) = with_counts([3, 1], ProCoLoss(head, width=16))
    term.projector, seen = torch.nn.Identity(), []
    for step in range(7):  # two steps an epoch, each with two closed images and an outside one
        labels, rows = torch.tensor([0, step % 2, 3]), torch.randn(6, 16) + 1
        units, closed = F.normalize(rows)[[0, 1, 3, 4]], labels[[0, 1, 0, 1]]
        seen.append((units, closed))
        window, classes = map(torch.cat, zip(*seen[max(0, step // 2 * 2 - 2) :]))
        means = torch.stack([window[classes == label].mean(0) for label in (0, 1)]).nan_to_num()
        expected = F.cross_entropy(contrast_logits(units, means, 0.1) + torch.tensor([3, 1]).log(), closed)
        torch.testing.assert_close(term(head, (rows,), labels), expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(('progress', 'weight'), [(0, 0), (0.025, 0.3), (0.5, 0.6)])
def test_self_distillation_by_hand(progress, weight):
    head = linear_head(2, 'LogitAdjustedLoss')
    _, term = with_counts([3, 1], head, SelfDistillationLoss(head), progress=progress)
    # With the prior the weak view says 3:2 three times. It is right once, wrong once, and once sees an outside image.
    odds = torch.tensor([[1.0, 2]] * 3 + [[1, 3], [9, 1], [9, 1]])
    logits = odds.log().requires_grad_()
    loss = term(head, (logits,), torch.tensor([0, 1, 2]))
    assert loss.item() == pytest.approx(weight * (0.6 * math.log(0.6 / 0.5) + 0.4 * math.log(0.4 / 0.5)), abs=1e-6)
    moved = torch.autograd.grad(loss, logits)[0].any(dim=1).tolist()
    assert moved == [False] * 3 + [weight > 0, False, False]


def test_each_expert_trains_on_the_papers_logits_and_the_test_takes_their_mean():
    (head,) = with_counts([100, 10, 1], ExpertsHead(3, 12))
    features, labels, counts = torch.randn(5, 12), torch.tensor([0, 1, 2, 0, 0]), torch.tensor([100, 10, 1])
    logits = [30 * F.normalize(x) @ F.normalize(w).T for x, w in zip(features.split(4, 1), head.weight.split(4, 1))]
    expected = sum(F.cross_entropy(z + power * counts.log(), labels) for z, power in zip(logits, (-0.5, 1, 2.5)))
    torch.testing.assert_close(head.loss((features,), samples(labels))['loss'], expected)
    torch.testing.assert_close(head((features,)), sum(logits) / 3)


def test_mdcs_has_the_papers_size():
    backbone = Experts(dict(type='ResNet32', widths=(16, 24, 48)), ['layer2', 'layer3'])
    size = sum(value.numel() for part in (backbone, ExpertsHead(100, 144)) for value in part.parameters())
    assert round(size / 1e6, 2) == 0.78


@pytest.mark.parametrize(
    ('network', 'own'),
    [
        (dict(type='ResNet32', blocks_per_stage=1), ['layer3', 'layer2']),
        (dict(type='FastNet', widths=(4, 8)), ['layers.2', 'layers.3']),
        (dict(type='ResNet', depth=18, base_channels=4, stem_channels=4, zero_init_residual=False), ['layer4']),
        (
            dict(
                type='VisionTransformer',
                arch=dict(embed_dims=8, num_layers=2, num_heads=2, feedforward_channels=8),
                img_size=32,
            ),
            ['layers.1'],
        ),
    ],
)
def test_experts_differ_and_each_can_start_from_a_plain_network(network, own):
    plain, experts, images = MODELS.build(network), Experts(network, own), torch.randn(2, 3, 32, 32)
    plain.eval(), experts.init_weights(), experts.eval()
    first, second, _ = experts(images)[0].chunk(3, dim=1)
    assert not torch.allclose(first, second)
    experts.network.load_state_dict(plain.state_dict())
    features = plain(images)[-1]
    features = features.mean(dim=(2, 3)) if features.ndim == 4 else features
    torch.testing.assert_close(experts(images)[0], features.repeat(1, 3))


@pytest.mark.parametrize('mix', ['Mixup', 'CutMix'])
def test_the_views_of_an_image_are_mixed_alike(mix):
    np.random.seed(0)
    augments = dict(augments=dict(type=mix, alpha=8.0))
    views = [dict(), dict(flip=0.0, grey=1.0)]
    preprocessor = AugmentingPreprocessor(views, per_image=0, num_classes=6, batch_augments=augments)
    images = torch.randint(256, (6, 3, 8, 8), dtype=torch.uint8)
    batch = preprocessor(dict(inputs=images, data_samples=samples(range(6))), training=True)
    first, second = batch['inputs'].chunk(2)
    assert not torch.equal(first, images.float())
    torch.testing.assert_close(second, first.mean(1, keepdim=True).expand_as(first))
    assert batch['data_samples'][:6] == batch['data_samples'][6:] and batch['data_samples'][0].gt_score.shape == (6,)


def test_mistakes_are_named():
    for make, message in [
        (lambda: Experts(dict(type='ResNet32'), ['stage2']), 'It has conv1, bn1, layer1'),
        (lambda: ExpertsHead(3, 12, leanings=(-0.5, 1, 2.5)), 'sum to 0'),
        (lambda: ResNet32(widths=(16, 16, 32)), 'even numbers that rise'),
        (lambda: AugmentingPreprocessor([dict(cut_out=0.5)]), 'a dict for each view'),
        (lambda: SelfDistillationLoss(linear_head(2), strong=0), 'two different views'),
        (lambda: ProCoLoss(MODELS.build(dict(type='ClsHead'))), 'in_channels and num_classes'),
    ]:
        with pytest.raises(UsageError, match=message):
            make()
