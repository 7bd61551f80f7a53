"""Parts that mmlt does not know."""

import re

import numpy as np
import pytest
import torch
from mmengine.dataset import DefaultSampler
from mmpretrain.models import CrossEntropyLoss
from mmpretrain.registry import DATA_SAMPLERS, MODELS
from support import REPO, train, weights

from mmlt.host.safe_loading import read_record
from mmlt.models import LogitAdjustedLoss
from mmlt.models.losses.base import LongTailLoss


def record_of(cfg, **overrides):
    train(cfg, **overrides)
    return read_record(f'{cfg.work_dir}/epoch_2.pth')


def test_the_documented_loss_is_balanced_softmax(stock_cfg, tmp_path):
    exec(re.search(r'```python\n(import .*?)```', (REPO / 'docs' / 'extending.md').read_text(), re.DOTALL)[1], {})
    record = record_of(stock_cfg, **{'model.head.loss.type': 'MyLoss'})
    assert record.prior_left == pytest.approx([1 / 3] * 3)
    ours = train(stock_cfg, work_dir=str(tmp_path / 'ours'), **{'model.head.loss.type': 'LogitAdjustedLoss'})
    torch.testing.assert_close(weights(f'{stock_cfg.work_dir}/epoch_2.pth'), ours.model.cpu().state_dict())


@MODELS.register_module()
class Bare(LongTailLoss):
    def __init__(self):
        super().__init__(None, 0.9, 1.0)

    def loss_by_label(self, logits):
        return -logits.log_softmax(1)


@MODELS.register_module()
class Sharper(LogitAdjustedLoss):
    def loss_by_label(self, logits):
        return super().loss_by_label(2 * logits)


@MODELS.register_module()
class Shifted(CrossEntropyLoss):
    def forward(self, logits, *arguments, **settings):
        return super().forward(logits + torch.arange(3).to(logits), *arguments, **settings)


@pytest.mark.parametrize('loss', ['Bare', 'Sharper', 'Shifted'])
def test_a_subclass_with_other_maths_leaves_an_unknown_prior(cfg, loss):
    record = record_of(cfg, **{'model.head.loss.type': loss})
    assert record.prior_left is None and record.sampled == pytest.approx(np.array([6, 24, 2]) / 32)


@DATA_SAMPLERS.register_module()
class Claims(DefaultSampler):
    total_epochs = None

    def class_shares(self, epoch):
        return np.array([epoch, self.total_epochs, 1]) / (epoch + self.total_epochs + 1)


def test_a_users_sampler_sets_the_shares(cfg):
    assert record_of(cfg, **{'train_dataloader.sampler.type': 'Claims'}).prior_left.tolist() == [0.25, 0.5, 0.25]


def test_the_engine_names_no_method():
    methods = re.compile(r'TDE|Open-?Sampling|LDAM|LWS|cRT|MiSLAS|RebalancingSampler|LogitAdjusted')
    general = [
        path for folder in ('engine', 'commands', 'analysis', 'host') for path in (REPO / 'mmlt' / folder).rglob('*.py')
    ]
    naming = {path.stem for path in general if methods.search(path.read_text()) and 'corrections' not in path.parts}
    assert naming == {'complementary_labels', 'finetune_settings'}  # Open-Sampling's own file, and finetune's
