"""Real processes on gloo."""

import pytest
import torch
from support import add_open_sampling, build, changed, on_ranks, open_draws, recorder, train, weights

HALF = {'train_dataloader.batch_size': 4}
EMA = dict(type='EMAHook', momentum=0.2, priority='ABOVE_NORMAL')
BY_ITERATION = {
    'train_cfg': dict(_delete_=True, by_epoch=False, max_iters=8, val_interval=4),
    'train_dataloader.sampler.type': 'InfiniteSampler',
    'default_hooks.checkpoint': dict(by_epoch=False, interval=4),
    'log_processor': dict(by_epoch=False),
}


def assert_same_training(ranks, single):
    for rank in ranks:
        torch.testing.assert_close(rank['state'], single.model.cpu().state_dict(), atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(
            rank['validations'], recorder(single).validations, atol=1e-3, rtol=1e-3, check_device=False
        )
    torch.testing.assert_close(ranks[0]['validations'], ranks[1]['validations'], atol=0, rtol=0)


@pytest.mark.core
@pytest.mark.parametrize('variant', ['epoch', 'iteration', 'ema'])
def test_tde_on_two_ranks_equals_one_process(cfg, variant):
    cfg.merge_from_dict({'model.head.type': 'TDEHead', 'optim_wrapper.optimizer.lr': 0.01})
    cfg = changed(cfg, **BY_ITERATION) if variant == 'iteration' else cfg
    cfg.custom_hooks += [EMA] if variant == 'ema' else []
    ranks = on_ranks(cfg, **HALF)
    saved = weights(f'{cfg.work_dir}/{"iter_8" if variant == "iteration" else "epoch_2"}.pth')
    assert torch.equal(saved['head.feature_mean'], ranks[1]['validations'][-1]['mean'])
    # Under EMAHook the mean is averaged like the weights that it is tested with.
    assert torch.equal(saved['head.feature_mean'], ranks[1]['state']['head.feature_mean']) == (variant != 'ema')
    assert_same_training(ranks, train(cfg))


def test_accumulated_batches_move_the_mean_as_one(cfg):
    cfg.merge_from_dict({'model.head.type': 'TDEHead', 'optim_wrapper.optimizer.lr': 0.01, 'param_scheduler': None})
    ranks = on_ranks(cfg, **{'train_dataloader.batch_size': 2, 'optim_wrapper.accumulative_counts': 2})
    assert_same_training(ranks, train(cfg))


@pytest.mark.core
@pytest.mark.parametrize('closed_loss', ['CrossEntropyLoss', 'ClassBalancedLoss'])
def test_open_sampling_has_the_global_batchs_gradient(cfg, pool, closed_loss):
    cfg.model.head.loss.type = closed_loss
    ranks = on_ranks(add_open_sampling(cfg, pool, ratio=0.25), **HALF)
    assert any(max(step['labels']) < 3 for step in ranks[0]['steps']), 'no batch lacked an open image'
    seen = [{image for image, _ in open_draws(rank['steps'])} for rank in ranks]
    assert len(seen[0] | seen[1]) == 16 and not seen[0] & seen[1]
    assert_same_training(ranks, train(cfg))


@pytest.mark.parametrize('loss', ['LogitAdjustedLoss', 'ClassBalancedLoss', 'LDAMLoss', 'LabelAwareSmoothingLoss'])
def test_losses_and_the_sampler_on_two_ranks_equal_one_process(cfg, loss):
    cfg.model.head.update(type='CosineHead', loss=dict(type=loss, reweight_after=0.5))
    cfg.optim_wrapper.optimizer.lr = 0.002
    cfg.train_dataloader.sampler.update(type='RebalancingSampler', q=0.5)
    assert_same_training(on_ranks(cfg, **HALF), train(cfg))


def test_metrics_on_a_test_set_that_does_not_divide(cfg, pool, tmp_path):
    cfg.model.backbone.batch_norm = True
    validation = on_ranks(cfg)[1]['validations'][-1]['metrics']
    cfg.load_from = f'{cfg.work_dir}/epoch_2.pth'
    cfg.custom_hooks.append(dict(type='OODHook', outside=str(pool)))
    single = build(cfg).test()
    assert validation == pytest.approx({key: single[key] for key in validation}, abs=1e-3)
    assert on_ranks(cfg, world_size=5, mode='test')[3]['metrics'] == pytest.approx(single, abs=1e-3)


def test_sync_bn_on_two_ranks_equals_one_process(cfg):
    cfg.merge_from_dict({'model.backbone.batch_norm': True, 'sync_bn': 'torch'})
    assert_same_training(on_ranks(cfg, **HALF), train(cfg))


def test_a_second_stage_on_two_ranks(cfg, tmp_path):
    train(cfg, work_dir=str(tmp_path / 'first'))
    cfg.model.update(type='SecondStageClassifier', update_bn_stats=True, head=dict(type='LWSHead'))
    cfg.load_from = str(tmp_path / 'first' / 'epoch_2.pth')
    assert_same_training(on_ranks(cfg, **HALF), train(cfg))


def test_resume_on_the_same_and_another_number_of_ranks(cfg, pool):
    cfg.merge_from_dict({'default_hooks.checkpoint.interval': 1, 'auto_scale_lr': dict(enable=True, base_batch_size=8)})
    cfg.model.train_cfg = dict(augments=dict(type='Mixup', alpha=1.0))
    unbroken = on_ranks(add_open_sampling(cfg, pool))[0]
    cfg.update(resume=True, load_from=f'{cfg.work_dir}/epoch_1.pth')
    torch.testing.assert_close(on_ranks(cfg)[0]['state'], unbroken['state'], atol=0, rtol=0)
    steps = recorder(train(cfg)).steps
    assert [step['lr'] for step in steps[::2]] == pytest.approx([step['lr'] / 2 for step in unbroken['steps'][4:]])
