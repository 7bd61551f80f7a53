import shutil

import numpy as np
import pytest
import torch
from mmpretrain import get_model
from support import build, log_of, recorder, train, write_classes

from mmlt.errors import UsageError

pytestmark = pytest.mark.core
TDE = {'model.head.type': 'TDEHead'}


@pytest.mark.parametrize(
    ('wrapper', 'sampled'),
    [
        (dict(type='RepeatDataset', times=3), [6, 24, 2]),
        (dict(type='ClassBalancedDataset', oversample_thr=0.5), [12, 24, 6]),
    ],
)
def test_counts_are_of_distinct_images_and_the_prior_is_as_sampled(stock_cfg, wrapper, sampled):
    stock_cfg.train_dataloader.dataset = dict(wrapper, dataset=stock_cfg.train_dataloader.dataset)
    prior = train(stock_cfg, **TDE).model.head.prior
    assert prior.counts.tolist() == [6, 24, 2]
    assert prior.sampled == pytest.approx(np.divide(sampled, sum(sampled)))


def test_testing_needs_no_training_data_and_alpha_can_change(stock_cfg):
    trained = train(stock_cfg, **TDE)
    last = recorder(trained).validations[-1]
    stock_cfg.merge_from_dict({**TDE, 'train_dataloader.dataset.data_root': '/absent'})
    stock_cfg.load_from = f'{stock_cfg.work_dir}/epoch_2.pth'
    tester = build(stock_cfg)
    assert tester.test() == last['metrics'] and 'lt/few' in last['metrics']
    assert f'TDE alpha = {last["alpha"]:.4f} (auto)' in log_of(tester)
    assert float(get_model(stock_cfg, stock_cfg.load_from).head.current_alpha()) == pytest.approx(last['alpha'])
    assert build(stock_cfg, **{'model.head.alpha': 5.0}).test()['lt/ece'] != last['metrics']['lt/ece']


def test_given_counts_override_the_data(stock_cfg):
    stock_cfg.custom_hooks[0].class_counts = [500, 500, 500]
    assert 'lt/many' in recorder(train(stock_cfg)).validations[0]['metrics']


def test_a_label_beyond_the_head_is_refused(cfg):
    with pytest.raises(UsageError, match='labels run from 0 to 2'):
        train(cfg, **{'model.head.num_classes': 2})


def test_other_data_is_refused_on_resume_and_taken_on_load_from(cfg, data, tmp_path):
    train(cfg, **TDE)
    record = next((tmp_path / 'run').glob('*.py'))
    text = record.read_text()
    other = shutil.copytree(data / 'train', tmp_path / 'other')
    write_classes(other, dict(red=9))
    cfg.merge_from_dict({**TDE, 'train_dataloader.dataset.data_root': str(other), 'train_cfg.max_epochs': 3})
    with pytest.raises(UsageError, match=r'other class counts \(class 2 had 2 and has 9\)'):
        train(cfg, resume=True)
    assert [path.read_text() for path in (tmp_path / 'run').glob('*.py')] == [text]
    head = train(cfg, load_from=f'{cfg.work_dir}/epoch_2.pth').model.head
    assert head.prior_left.tolist() == pytest.approx([6 / 39, 24 / 39, 9 / 39])
    assert torch.load(f'{cfg.work_dir}/epoch_3.pth')['meta']['mmlt']['class_counts'] == [6, 24, 9]
    (other / 'red').rename(other / 'scarlet')
    with pytest.raises(UsageError, match=r"other classes \(class 2 had 'red' and has 'scarlet'\)"):
        train(cfg, resume=True)


@pytest.mark.parametrize('by_epoch', [True, False])
def test_deferred_steps_start_at_their_fraction(cfg, by_epoch):
    cfg.train_cfg = dict(by_epoch=True, max_epochs=2) if by_epoch else dict(by_epoch=False, max_iters=8)
    cfg.default_hooks.checkpoint.by_epoch = by_epoch
    cfg.log_processor = dict(by_epoch=by_epoch)
    cfg.train_dataloader.sampler = dict(type='RebalancingSampler', start=0.5)
    runner = train(cfg, **TDE)
    labels = np.reshape([step['labels'] for step in recorder(runner).steps], (2, -1))
    assert np.bincount(labels[0]).tolist() == [6, 24, 2]
    assert sorted(np.bincount(labels[1])) == [10, 11, 11]
    assert float(runner.model.head.current_alpha()) == pytest.approx(0, abs=1e-5)


def test_a_resumed_run_without_a_seed_keeps_its_data_order(stock_cfg):
    stock_cfg.merge_from_dict({'randomness.seed': None, 'default_hooks.checkpoint.interval': 1})
    unbroken = recorder(train(stock_cfg)).steps
    assert recorder(train(stock_cfg, resume=True, load_from=f'{stock_cfg.work_dir}/epoch_1.pth')).steps == unbroken[4:]
