"""The prior that is taken out, and when validation images may overrule it."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmpretrain.models import LinearClsHead
from mmpretrain.registry import MODELS
from support import scores, weights, write_classes

from mmlt.analysis.gain import assured_gain
from mmlt.analysis.model import find_run
from mmlt_cli import main

COUNTS = np.array([6, 24, 2])
DRW = {'model.head.loss': dict(type='ClassBalancedLoss', reweight_after=0.5, beta=0.9)}
SAMPLER = {'train_dataloader.sampler.type': 'RebalancingSampler'}


def wrapped(**wrappers):
    pipeline = [dict(type='LoadImageFromFile'), dict(type='PackInputs')]
    dataset = dict(type='CustomDataset', data_root='photos/train', pipeline=pipeline)
    for kind, settings in wrappers.items():
        dataset = dict(type=kind, dataset=dataset, **settings)
    return {'train_dataloader.dataset': dict(_delete_=True, **dataset)}


@pytest.mark.parametrize(
    ('settings', 'epoch', 'left'),
    [
        (DRW, 1, COUNTS),
        (DRW, 2, COUNTS / (1 - 0.9**COUNTS)),
        (wrapped(ClassBalancedDataset=dict(oversample_thr=0.5), RepeatDataset=dict(times=2)), 2, [12, 24, 6]),
        ({**SAMPLER, 'model.head.loss': dict(type='LogitAdjustedLoss', class_counts=[6, 24, 2])}, 2, [1, 1, 1]),
        ({**SAMPLER, 'train_dataloader.sampler.start': 0.5}, 1, COUNTS),
    ],
)
def test_the_recorded_prior_is_taken_out_and_the_target_put_in(project, settings, epoch, left):
    checkpoint = project(**settings) / f'epoch_{epoch}.pth'
    Path('shares.csv').write_text('class,share\nblue,50%\ngreen,20%\nred,30%\n')
    main(
        [
            'rebalance',
            'work_dirs/tiny',
            str(checkpoint),
            '--target-shares',
            'shares.csv',
            '--methods',
            'logit-adjustment',
        ]
    )
    shift = weights('work_dirs/tiny-rebalanced/rebalanced.pth')['head.fc.bias'] - weights(checkpoint)['head.fc.bias']
    assert np.diff(shift) == pytest.approx(np.diff(np.log(np.array([0.5, 0.2, 0.3]) / left)), abs=1e-5)


def test_counts_on_a_loss_do_not_correct_what_the_sampler_has(project):
    adjusted = {'model.head.loss': dict(type='LogitAdjustedLoss', class_counts=[6, 24, 2])}
    runs = project(**SAMPLER, name='plain'), project(**SAMPLER, **adjusted, custom_hooks=[])
    torch.testing.assert_close(*(weights(run / 'epoch_2.pth') for run in runs))


@MODELS.register_module()
class BentHead(LinearClsHead):
    def forward(self, feats):
        return 3 * super().forward(feats).tanh().flip(1)


def test_a_head_with_its_own_forward_is_analysed_by_its_real_logits(project, capsys):
    run, out = project(**{'model.head.type': 'BentHead'}), Path('work_dirs/tiny-rebalanced')
    main(['rebalance', str(run)])
    printed = capsys.readouterr().out
    assert 'tau-norm' not in printed and 'lws' in printed
    for folder, row in ((run, r'as trained'), (out, r'\* +logit-adjustment')):
        tested = scores(*find_run(folder), Path('tests'))
        assert re.search(rf'{row} .* {tested["lt/top1"]:.1f} .* {tested["lt/ece"]:.1f}\n', printed)
    main(['report', str(run), str(out)])
    assert 'weight norms' not in Path('report.html').read_text()


def test_assured_gain_worked_by_hand():
    labels = np.repeat([0, 1], 99)
    old = np.where(np.arange(198) < 24, 1, labels)
    error = np.sqrt(0.25 * 25 / 100 / 99 + 0.25 * 1 / 100 / 99)
    assert assured_gain(labels, labels, old, np.full(2, 0.5)) == pytest.approx(100 * (12 / 99 - 2.3 * error))


def test_a_gain_on_the_head_classes_alone_shows_nothing():
    labels = np.repeat(range(7), 1000)
    old = np.where(np.arange(7000) % 5 == 0, 9, labels)
    assert assured_gain(labels, labels, old, np.full(7, 1 / 7)) > 15
    assert assured_gain(labels, labels, old, np.full(10, 0.1)) < 0


@given(st.integers(2, 30), st.integers(0, 99))
def test_one_image_a_class_rarely_shows_anything(classes, seed):
    random, labels = np.random.default_rng(seed), np.arange(classes)
    new, old = (np.where(random.random(classes) < 0.7, labels, -1) for _ in range(2))
    assert assured_gain(labels, new, old, np.full(classes, 1 / classes)) < 0


def test_validation_overrules_the_rule_only_with_enough_images(project, capsys):
    # These counts are the reverse of the truth, so the rule does harm.
    run = project('--data', 'photos', custom_hooks=[dict(type='LongTailHook', class_counts=[10**6, 1, 10**6])])
    for val, how in ((dict(blue=1, green=1, red=1), 'no clear gain'), (dict(blue=30, green=30, red=30), 'Chosen on')):
        write_classes('photos/val', val, seed=2)
        main(['rebalance', str(run), '--data', 'photos'])
        printed = capsys.readouterr().out
        assert how in printed and ('*  logit-adjustment  prior left' in printed) == (how == 'no clear gain')
