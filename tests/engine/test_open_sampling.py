import pytest
from support import add_open_sampling, changed, log_of, open_draws, recorder, tiny_config, train

from mmlt.errors import UsageError

pytestmark = pytest.mark.core
WORKERS = dict(num_workers=2, persistent_workers=True)
BY_ITERATION = {
    'train_cfg': dict(_delete_=True, by_epoch=False, max_iters=24, val_interval=24),
    'train_dataloader.sampler.type': 'InfiniteSampler',
    'default_hooks.checkpoint': dict(by_epoch=False, interval=8),
    'log_processor': dict(by_epoch=False),
}
BY_EPOCH = {'train_cfg.max_epochs': 3, 'default_hooks.checkpoint.interval': 1}


def epochs(runner):
    steps = recorder(runner).steps
    return [dict(open_draws(steps[start : start + 8])) for start in range(0, len(steps), 8)]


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


def test_a_shortened_epoch_still_has_open_images(stock_cfg, pool):
    runner = train(add_open_sampling(stock_cfg, pool), **{'train_dataloader.num_batch_per_epoch': 2})
    assert len(open_draws(recorder(runner).steps)) == 16
