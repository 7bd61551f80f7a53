import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from support import add_open_sampling, build, changed, log_of, open_draws, recorder, tiny_config, train, write_classes

from mmlt.commands.overrides import use_open_set
from mmlt.errors import UsageError
from mmlt.host.safe_loading import read_record

pytestmark = pytest.mark.core
WORKERS = dict(num_workers=2, persistent_workers=True)
BY_ITERATION = {
    'train_cfg': dict(_delete_=True, by_epoch=False, max_iters=24, val_interval=24),
    'train_dataloader.sampler.type': 'InfiniteSampler',
    'default_hooks.checkpoint': dict(by_epoch=False, interval=8),
    'log_processor': dict(by_epoch=False),
}
BY_EPOCH = {'train_cfg.max_epochs': 3, 'default_hooks.checkpoint.interval': 1}


def passes(runner):
    steps = recorder(runner).steps
    return [steps[start : start + 8] for start in range(0, len(steps), 8)]


def epochs(runner):
    return [dict(open_draws(steps)) for steps in passes(runner)]


@pytest.mark.parametrize('ours', [False, True])
@pytest.mark.parametrize(('loop', 'first'), [(BY_EPOCH, 'epoch_1.pth'), (BY_ITERATION, 'iter_8.pth')])
def test_epochs_work_through_the_pool_with_persistent_workers_and_after_resume(data, pool, tmp_path, ours, loop, first):
    cfg = tiny_config(data, tmp_path, ours, train_dataloader=WORKERS, speed=dict(cache_mb=0))
    cfg = changed(add_open_sampling(cfg, pool), **loop)
    unbroken = epochs(train(cfg))
    assert sorted(image for epoch in unbroken for image in epoch) == list(range(96))
    assert epochs(train(cfg, resume=True, load_from=str(tmp_path / first))) == unbroken[1:]


def test_labels_change_each_epoch_and_lean_to_the_tail(stock_cfg, pool):
    add_open_sampling(stock_cfg, pool, ratio=3.0, alpha='mcd')
    steps = recorder(train(stock_cfg, train_dataloader=WORKERS)).steps
    first, second = dict(open_draws(steps[:16])), dict(open_draws(steps[16:]))
    assert first.keys() == second.keys() == set(range(96))
    assert 25 < sum(first[image] != second[image] for image in first) < 70
    assert set(first.values()) == {0, 2}  # MCD never labels the largest class


@pytest.mark.parametrize('mix', ['Mixup', 'CutMix'])
def test_mixing_validates_and_logs_both_terms(stock_cfg, pool, mix):
    stock_cfg.model.train_cfg = dict(augments=dict(type=mix, alpha=1.0))
    stock_cfg.model.head.update(type='TDEHead', alpha=0.5)
    runner = train(add_open_sampling(stock_cfg, pool))
    total, closed, outside = (
        runner.message_hub.get_scalar(f'train/{name}').current() for name in ('loss', 'loss_closed', 'loss_open')
    )
    assert total == pytest.approx(closed + outside) and outside > 0
    assert 'loss_open' in log_of(runner) and 'lt/top1' in log_of(runner)


@pytest.mark.parametrize('runner', ['cfg', 'stock_cfg'])
@pytest.mark.parametrize(
    ('parts', 'missing'),
    [
        (['dataset'], 'ComplementaryLabelHook'),
        (['loss'], 'ComplementaryLabelHook'),
        (['hook'], 'OpenSamplingDataset'),
        (['dataset', 'loss'], 'ComplementaryLabelHook'),
        (['dataset', 'hook'], 'OpenSamplingLoss'),
        (['loss', 'hook'], 'OpenSamplingDataset'),
    ],
)
def test_a_missing_part_is_named_even_without_long_tail_hook(request, runner, pool, parts, missing):
    cfg = request.getfixturevalue(runner)
    cfg.custom_hooks = []
    with pytest.raises(UsageError, match=rf"dict\(type='{missing}'"):
        train(add_open_sampling(cfg, pool, parts=parts))


def test_the_loss_alone_is_refused_even_with_its_own_counts(stock_cfg):
    stock_cfg.custom_hooks = []
    stock_cfg.model.head.loss = dict(type='OpenSamplingLoss', class_counts=[6, 24, 2])
    with pytest.raises(UsageError, match='ComplementaryLabelHook'):
        train(stock_cfg)


@pytest.mark.parametrize('ours', [False, True])
@pytest.mark.parametrize('loop', [BY_EPOCH, BY_ITERATION])
def test_a_late_pool_leaves_the_early_batches_smaller(data, pool, tmp_path, ours, loop):
    cfg = add_open_sampling(tiny_config(data, tmp_path, ours), pool, ratio=0.25, start=0.5)
    cfg = changed(cfg, **loop, **{'train_dataloader.batch_size': 5})
    labels = [[label for step in steps for label in step['labels']] for steps in passes(train(cfg))]
    assert [(sum(np.less(one, 3)), len(one)) for one in labels] == [(32, 32), (32, 40), (32, 40)]


@pytest.mark.parametrize(('accumulated', 'steps'), [(1, 15), (2, 7)])
def test_the_default_eta_rises_with_the_steps_and_after_a_resume(cfg, pool, accumulated, steps):
    del add_open_sampling(cfg, pool).model.head.loss['eta']
    cfg = changed(cfg, **{'default_hooks.checkpoint.interval': 1, 'optim_wrapper.accumulative_counts': accumulated})
    for resume in ({}, dict(resume=True, load_from=f'{cfg.work_dir}/epoch_1.pth')):
        loss = train(cfg, **resume).model.head.loss_module
        assert loss.eta == pytest.approx(0.2 * (steps / 1500) ** 2)
    loss.steps = 9000
    assert loss.eta == 0.2


def test_the_flag_alone_adds_a_pool_to_any_config(cfg, pool):
    by_flag = changed(cfg)
    use_open_set(by_flag, str(pool))
    del add_open_sampling(cfg, pool).model.head.loss['eta']
    first, second = (train(one) for one in (by_flag, cfg))
    assert len(open_draws(recorder(first).steps)) == 64
    torch.testing.assert_close(first.model.state_dict(), second.model.state_dict(), atol=0, rtol=0)


def test_a_shortened_epoch_still_has_open_images(stock_cfg, pool):
    runner = train(add_open_sampling(stock_cfg, pool), **{'train_dataloader.num_batch_per_epoch': 2})
    assert len(open_draws(recorder(runner).steps)) == 16


@pytest.mark.parametrize(
    ('head', 'dataset', 'labels', 'left'),
    [
        (dict(), {}, [6, 24, 2], [6, 24, 2]),
        (dict(loss=dict(type='LogitAdjustedLoss')), {}, [1, 1, 1], [1, 1, 1]),
        (dict(alpha=0), {}, [20, 2, 24], None),
        (dict(alpha=1.0), dict(alpha='mcd'), [18, 0, 22], None),
    ],
)
def test_under_tde_the_labels_follow_the_prior_that_it_takes_out(stock_cfg, pool, head, dataset, labels, left):
    stock_cfg.model.head.update(head, type='TDEHead')
    runner = train(add_open_sampling(stock_cfg, pool, ratio=3.0, **dataset), train_cfg=dict(max_epochs=4))
    drawn = np.bincount([label for _, label in open_draws(recorder(runner).steps)], minlength=3)
    assert drawn / 384 == pytest.approx(np.divide(labels, sum(labels)), abs=0.07)
    recorded = read_record(f'{stock_cfg.work_dir}/epoch_4.pth').prior_left
    assert recorded is None if left is None else recorded == pytest.approx(np.divide(left, sum(left)))


def test_a_run_that_began_with_gamma_resumes_with_it(stock_cfg, pool):
    stock_cfg.model.head.update(type='TDEHead', alpha=1.0)
    train(add_open_sampling(stock_cfg, pool))
    checkpoint = torch.load(path := f'{stock_cfg.work_dir}/epoch_2.pth')
    checkpoint['meta']['mmlt'] = dict(version=1, class_counts=[6, 24, 2])
    torch.save(checkpoint, path)
    resumed = train(stock_cfg, resume=True, train_cfg=dict(max_epochs=3))
    assert resumed.train_dataloader.dataset.labels.distribution == pytest.approx(np.array([20, 2, 24]) / 46)


@pytest.mark.parametrize('validated', [True, False])
@pytest.mark.parametrize('kind', ['folder', 'saved again', 'npy', 'corrupt'])
def test_a_pool_with_a_test_image_or_a_corrupt_file_is_refused(cfg, data, tmp_path, kind, validated):
    write_classes(tmp_path / 'pool', dict(red=3), seed=9)
    if kind == 'corrupt':
        (tmp_path / 'pool' / 'odd.png').write_text('x')
    elif kind == 'saved again':
        Image.open(data / 'test' / 'red' / '4.png').save(tmp_path / 'pool' / 'odd.png', compress_level=0)
    else:
        shutil.copy(data / 'test' / 'red' / '4.png', tmp_path / 'pool' / 'odd.png')
    if kind == 'npy':
        np.save(tmp_path / 'pool.npy', [np.array(Image.open(path)) for path in (tmp_path / 'pool').rglob('*.png')])
    cfg.update({} if validated else dict(val_dataloader=None, val_cfg=None, val_evaluator=None))
    runner = build(add_open_sampling(cfg, tmp_path / ('pool.npy' if kind == 'npy' else 'pool')))
    with pytest.raises(UsageError, match="1 of the pool's " + ('files' if kind == 'corrupt' else 'images are also')):
        runner.train()
    assert runner.iter == 0
