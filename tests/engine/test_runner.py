import math
import os
import random
import signal
import time
from pathlib import Path

import pytest
import torch
from support import add_open_sampling, build, changed, log_of, recorder, start, tiny_config, train, weights

from mmlt.engine import StretchedLR
from mmlt.engine.speed import Speed
from mmlt.engine.work_folder import WorkFolder
from mmlt.errors import UsageError

cpu_only = pytest.mark.skipif(torch.cuda.is_available(), reason='bit-for-bit results are promised on a CPU')


@pytest.fixture
def busy_cfg(data, pool, tmp_path):
    """Everything that draws random numbers, at once."""
    cfg = tiny_config(data, tmp_path / 'run', augment=True)
    cfg.model.update(train_cfg=dict(augments=dict(type='Mixup', alpha=1.0)), backbone=dict(batch_norm=True))
    cfg.model.head.update(type='TDEHead', alpha=0.5)
    cfg.train_dataloader.sampler.update(type='RebalancingSampler', progressive=True)
    cfg.train_cfg.max_epochs = 3
    cfg.default_hooks.checkpoint.interval = 1
    return add_open_sampling(cfg, pool)


@cpu_only
@pytest.mark.core
@pytest.mark.parametrize('speed', [dict(), dict(cache_mb=0), dict(batched_input=False), dict(precision='bf16')])
def test_a_resumed_run_ends_bit_for_bit_the_same(busy_cfg, speed):
    busy_cfg.merge_from_dict(dict(speed=speed, train_dataloader=dict(num_workers=2, persistent_workers=True)))
    unbroken = train(busy_cfg).model.state_dict()
    resumed = train(busy_cfg, resume=True, load_from=f'{busy_cfg.work_dir}/epoch_1.pth')
    assert len(recorder(resumed).steps) == 16
    torch.testing.assert_close(resumed.model.state_dict(), unbroken, rtol=0, atol=0)


@cpu_only
def test_strong_augmentation_and_muon_resume_bit_for_bit(busy_cfg):
    busy_cfg.data_preprocessor.update(type='AugmentingPreprocessor', cutout=0.5)
    busy_cfg.optim_wrapper.optimizer.type = 'ConvMuon'
    unbroken = train(busy_cfg).model.state_dict()
    resumed = train(busy_cfg, resume=True, load_from=f'{busy_cfg.work_dir}/epoch_1.pth').model.state_dict()
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)


@pytest.mark.parametrize('resume', [True, False])
def test_a_runs_seconds_count_on_after_a_resume_only(cfg, resume):
    train(cfg, train_cfg=dict(max_epochs=1))
    first = torch.load(f'{cfg.work_dir}/epoch_1.pth')
    first['meta']['mmlt_cost']['seconds'] = 1e6
    torch.save(first, f'{cfg.work_dir}/epoch_1.pth')
    train(cfg, resume=resume, load_from=f'{cfg.work_dir}/epoch_1.pth')
    seconds = torch.load(f'{cfg.work_dir}/epoch_2.pth')['meta']['mmlt_cost']['seconds']
    assert 0 < seconds - 1e6 * resume < 1e6


def test_a_run_that_moved_names_each_machine_once(cfg):
    train(cfg, train_cfg=dict(max_epochs=1))
    first = torch.load(f'{cfg.work_dir}/epoch_1.pth')
    here, first['meta']['mmlt_cost']['hardware'] = first['meta']['mmlt_cost']['hardware'], 'another'
    torch.save(first, f'{cfg.work_dir}/epoch_1.pth')
    for epochs in (2, 3):
        train(cfg, resume=True, train_cfg=dict(max_epochs=epochs))
    assert torch.load(f'{cfg.work_dir}/epoch_3.pth')['meta']['mmlt_cost']['hardware'] == f'another then {here}'


@cpu_only
def test_our_runner_trains_the_same_weights_as_the_hosts(cfg, stock_cfg):
    torch.testing.assert_close(train(cfg).model.state_dict(), train(stock_cfg).model.state_dict())


def test_the_schedule_is_the_recipes(cfg):
    schedule = dict(cosine=False, warmup=0.25, warmup_from=0.2, milestones=[0.5, 0.75], gamma=0.1)
    rates = [step['lr'] for step in recorder(train(cfg, param_scheduler=schedule)).steps]
    assert rates == pytest.approx([0.02, 0.06, 0.1, 0.1, 0.01, 0.01, 0.001, 0.001])


@pytest.mark.parametrize(('end', 'rates'), [(8000, [1 / 3, 2 / 3, 1]), (800, [1 / 30, 31 / 60, 1])])
def test_a_short_run_still_warms_up_gently(end, rates):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    schedule = StretchedLR(optimizer, end, warmup=0.025, warmup_from=1 / 3, min_warmup_steps=200)
    for step, rate in zip((0, 100, 200), rates):
        schedule.seek(step)
        assert optimizer.param_groups[0]['lr'] == pytest.approx(rate)


@pytest.mark.core
@pytest.mark.parametrize('runner', ['cfg', 'stock_cfg'])
def test_the_schedule_stretches_on_resume(request, runner):
    cfg = request.getfixturevalue(runner)
    train(cfg)
    steps = recorder(train(cfg, resume=True, train_cfg=dict(max_epochs=4))).steps
    assert [step['lr'] for step in steps] == pytest.approx(
        [0.05 + 0.05 * math.cos(math.pi * i / 16) for i in range(8, 16)]
    )


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition() and process.is_alive():
        assert time.monotonic() < deadline
        time.sleep(0.0005)


@cpu_only
def test_twenty_kills_change_nothing(busy_cfg, tmp_path):
    busy_cfg.merge_from_dict({'train_cfg.max_epochs': 40, 'default_hooks.checkpoint.max_keep_ckpts': 1})
    busy_cfg.update(resume=True, log_level='ERROR', val_cfg=None, val_dataloader=None, val_evaluator=None)
    work_dir, moments = Path(busy_cfg.work_dir), random.Random(0)
    start(changed(busy_cfg, work_dir=str(tmp_path / 'unbroken')), tmp_path / 'unbroken.result').join()
    for kill in range(20):
        (work_dir / '.partial.pth').unlink(missing_ok=True)
        process = start(busy_cfg, tmp_path / 'result')
        wait_for((work_dir / '.partial.pth').exists, process)
        time.sleep(moments.random() * 0.1 * (kill % 2))  # every other kill lands in a save
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    start(busy_cfg, tmp_path / 'result').join()
    assert 0 < len(torch.load(tmp_path / 'result')['steps']) < 40 * 8
    final = [weights(folder / 'epoch_40.pth') for folder in (work_dir, tmp_path / 'unbroken')]
    torch.testing.assert_close(*final, rtol=0, atol=0)


@pytest.mark.parametrize('number', [signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_stops_the_run_and_a_requeued_job_carries_on(busy_cfg, tmp_path, number):
    process = start(changed(busy_cfg, train_cfg=dict(max_epochs=10**4)), tmp_path / 'result')
    wait_for(Path(busy_cfg.work_dir, 'epoch_2.pth').exists, process)
    os.kill(process.pid, number)
    process.join(30)
    assert process.exitcode == -number
    done = torch.load(WorkFolder(busy_cfg.work_dir).newest_checkpoint())['meta']['epoch']
    busy_cfg.train_cfg.max_epochs = done + 1
    start(busy_cfg, tmp_path / 'result', env=dict(SLURM_RESTART_COUNT='1')).join()
    assert {step['epoch'] for step in torch.load(tmp_path / 'result')['steps']} == {done}


def test_resume_finds_the_newest_whole_checkpoint(cfg, tmp_path):
    train(cfg, **{'default_hooks.checkpoint.interval': 1, 'train_cfg.max_epochs': 3})
    moved = Path(cfg.work_dir).rename(tmp_path / 'moved')
    assert Path(WorkFolder(moved).newest_checkpoint()) == moved / 'epoch_3.pth'
    (moved / 'epoch_3.pth').write_bytes((moved / 'epoch_3.pth').read_bytes()[:999])
    assert Path(WorkFolder(moved).newest_checkpoint()) == moved / 'epoch_2.pth'
    (moved / 'last_checkpoint').write_text('')
    assert Path(WorkFolder(moved).newest_checkpoint()) == moved / 'epoch_2.pth'
    train(cfg, work_dir=str(moved), **{'train_cfg.max_epochs': 1})
    assert Path(WorkFolder(moved).newest_checkpoint()) == moved / 'epoch_1.pth'


@pytest.mark.skipif(not Path('/dev/full').exists(), reason='needs /dev/full')
def test_a_full_disk_keeps_the_previous_checkpoint(cfg):
    cfg.default_hooks.checkpoint.update(interval=1, max_keep_ckpts=1)
    train(cfg)
    Path(cfg.work_dir, '.partial.pth').symlink_to('/dev/full')
    with pytest.raises(UsageError, match=r'epoch_3\.pth: No space left'):
        train(cfg, resume=True, train_cfg=dict(max_epochs=3))
    assert [path.name for path in Path(cfg.work_dir).glob('*.pth')] == ['epoch_2.pth']
    assert train(cfg, resume=True, train_cfg=dict(max_epochs=3)).epoch == 3
    assert [path.name for path in Path(cfg.work_dir).glob('*.pth')] == ['epoch_3.pth']


@pytest.mark.parametrize('batch_size', [8, 32])  # with one step an epoch, only the weights show it
def test_nan_stops_the_run_before_it_replaces_a_checkpoint(cfg, batch_size):
    cfg.default_hooks.checkpoint.update(interval=1, max_keep_ckpts=1)
    cfg.train_dataloader.batch_size = batch_size
    train(cfg)
    with pytest.raises(UsageError, match='Lower the learning rate'):
        train(cfg, resume=True, **{'train_cfg.max_epochs': 3, 'optim_wrapper.optimizer.lr': math.inf})
    assert [path.name for path in Path(cfg.work_dir).glob('*.pth')] == ['epoch_2.pth']


def test_every_steps_loss_reaches_the_log(cfg):
    runner = train(cfg, **{'default_hooks.logger': dict(type='LoggerHook', interval=3, ignore_last=False)})
    assert len(runner.message_hub.get_scalar('train/loss').data[0]) == 8
    assert log_of(runner).count('loss: ') == 4


@pytest.mark.parametrize(('native', 'dtype'), [(False, torch.float32), (True, torch.bfloat16)])
def test_a_cpu_uses_bf16_only_where_it_is_native(monkeypatch, native, dtype):
    monkeypatch.setattr(torch.cpu, '_is_avx512_bf16_supported', lambda: native)
    assert Speed().dtype('cpu') == dtype


@pytest.mark.parametrize(('generation', 'dtype'), [(6, torch.float32), (7, torch.float16), (9, torch.bfloat16)])
def test_a_gpus_precision_follows_its_generation(monkeypatch, generation, dtype):
    monkeypatch.setattr(torch.cuda, 'get_device_capability', lambda: (generation, 0))
    assert Speed().dtype('cuda') == dtype


gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU')


@pytest.mark.parametrize(
    ('speed', 'dtype'),
    [
        (dict(precision='bf16'), torch.bfloat16),
        pytest.param(dict(precision='fp16'), torch.float16, marks=gpu),
        pytest.param(dict(precision='bf16', compile='reduce-overhead'), None, marks=gpu),
    ],
)
def test_low_precision_stops_at_the_backbone(busy_cfg, speed, dtype):
    runner, seen = build(busy_cfg, speed=speed, train_cfg=dict(max_epochs=8)), set()
    for name in ('head', 'backbone.conv') if dtype else ():
        module = runner.model.get_submodule(name)
        module.register_forward_hook(lambda _, inputs, output, name=name: seen.add((name, output.dtype)))
    runner.train()
    assert not dtype or seen == {('backbone.conv', dtype), ('head', torch.float32)}
    assert recorder(runner).validations[-1]['metrics']['lt/top1'] > 60


@gpu
def test_a_gpu_step_does_not_wait_for_the_device(cfg, pool):
    cfg.model.head.update(type='TDEHead', alpha=0.5)
    runner = train(add_open_sampling(cfg, pool), train_dataloader=dict(pin_memory=True))
    batch = next(iter(runner.train_dataloader))
    torch.cuda.set_sync_debug_mode('error')
    try:
        assert runner.model.train().train_step(batch, runner.optim_wrapper)['loss'].is_cuda
    finally:
        torch.cuda.set_sync_debug_mode('default')


def test_a_misspelt_speed_setting_is_refused(cfg):
    with pytest.raises(UsageError, match="no setting 'presicion'"):
        build(cfg, speed=dict(presicion='bf16'))
