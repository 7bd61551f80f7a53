"""Settings that must mean the same under our runner as they do to the host."""

import math

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.hooks import CheckpointHook, Hook, RuntimeInfoHook
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from mmpretrain.registry import MODELS
from support import REPO, build, changed, recorder, train

import mmlt
from mmlt.datasets import LongTailDataset
from mmlt.engine.speed import Speed
from mmlt.errors import UsageError
from mmlt.host.checkpoint_hook import SaveFirstCheckpointHook
from mmlt_cli import main


@pytest.fixture
def volta(monkeypatch):
    """A device whose precision is fp16, as far as building the optimizer's wrapper goes."""
    monkeypatch.setattr(Speed, 'dtype', lambda self, device: torch.float16)
    monkeypatch.setattr('mmengine.optim.optimizer.amp_optimizer_wrapper.is_cuda_available', lambda: True)


@pytest.mark.parametrize('kind', ['OptimWrapper', 'mmengine.OptimWrapper', 'mmpretrain.OptimWrapper', OptimWrapper])
def test_fp16_scales_the_loss_however_the_wrapper_is_named(cfg, volta, kind):
    assert type(build(cfg).build_optim_wrapper(dict(cfg.optim_wrapper, type=kind))) is AmpOptimWrapper


def test_fp16_refuses_a_wrapper_that_cannot_scale(cfg, volta):
    class Own(OptimWrapper):
        pass

    with pytest.raises(UsageError, match='Own does not scale the loss'):
        build(cfg).build_optim_wrapper(dict(cfg.optim_wrapper, type=Own))


@pytest.mark.parametrize('named', [lambda kind: kind, lambda kind: f'mmengine.{kind.__name__}'], ids=['class', 'scope'])
def test_the_safe_hooks_however_the_hosts_are_named(cfg, named):
    cfg.default_hooks = dict(
        checkpoint=dict(type=named(CheckpointHook)), runtime_info=dict(type=named(RuntimeInfoHook))
    )
    runner = build(cfg, **{'optim_wrapper.optimizer.lr': math.inf})
    assert [type(hook) for hook in runner.hooks if isinstance(hook, CheckpointHook)] == [SaveFirstCheckpointHook]
    with pytest.raises(UsageError, match='The loss became nan'):
        runner.train()


@pytest.mark.parametrize(('shipped', 'rate'), [(True, 0.025), (False, 0.00625)])
def test_only_shipped_configs_count_accumulated_batches(cfg, shipped, rate):
    scaling = Config.fromfile(mmlt.config_path('quickstart')).auto_scale_lr
    cfg.auto_scale_lr = scaling if shipped else dict(enable=True, base_batch_size=scaling.base_batch_size)
    runner = train(cfg, **{'train_dataloader.batch_size': 2, 'optim_wrapper.accumulative_counts': 4})
    assert recorder(runner).steps[0]['lr'] == pytest.approx(rate)  # 0.1 at a batch of 32


def test_every_shipped_rate_counts_accumulated_batches():
    lines = [line for path in (REPO / 'configs').rglob('*.py') for line in path.read_text().splitlines()]
    scalings = [line for line in lines if line.startswith('auto_scale_lr') and 'enable' in line]
    assert scalings and all('count_accumulated=True' in line for line in scalings)


class Draws(Hook):
    def __init__(self):
        self.values = []

    def after_train_iter(self, runner, **step):
        self.values.append(np.random.random())


def test_the_iteration_loop_draws_afresh_after_validating_and_resumes_with_the_same_draws(cfg):
    cfg.train_cfg = dict(by_epoch=False, max_iters=4, val_interval=1)
    cfg.default_hooks.checkpoint.update(by_epoch=False, interval=2)
    cfg.merge_from_dict(dict(train_dataloader=dict(num_workers=1)))
    cfg.train_dataloader.dataset.pipeline.insert(1, dict(type='ColorJitter', brightness=0.1))  # so it needs the worker
    unbroken, resumed = Draws(), Draws()
    for hook, settings in ((unbroken, {}), (resumed, dict(resume=True, load_from=f'{cfg.work_dir}/iter_2.pth'))):
        runner = build(cfg, **settings)
        runner.register_hook(hook)
        runner.train()
    assert len(set(unbroken.values)) == 4 and resumed.values == unbroken.values[2:]


def tensors_in(value):
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)
    elif torch.is_tensor(value):
        yield value


def test_a_checkpoint_holds_no_float64(cfg):
    cfg.model.head.type = 'TDEHead'
    runner = train(cfg)
    dtypes = {value.dtype for value in tensors_in(torch.load(f'{cfg.work_dir}/epoch_2.pth'))}
    assert torch.float32 in dtypes and torch.float64 not in dtypes
    losses = [one.message_hub.get_scalar('train/loss').data[0] for one in (runner, train(cfg, resume=True))]
    assert losses[1] == pytest.approx(losses[0])


@pytest.mark.parametrize(('batch_norm', 'sizes'), [(True, [31]), (False, [31, 1])])
def test_batch_norm_never_trains_on_a_last_batch_of_one(cfg, batch_norm, sizes):
    cfg = changed(cfg, **{'model.backbone.batch_norm': batch_norm, 'train_dataloader.batch_size': 31})
    cfg.train_dataloader.dataset.pipeline.insert(1, dict(type='Resize', scale=3))  # which leaves a 1 × 1 map
    runner = train(cfg, **{'val_dataloader.batch_size': 12})
    assert [len(step['labels']) for step in recorder(runner).steps] == sizes * 2
    assert len(runner.val_dataloader) == 2


class Labelled(list):
    def get_gt_labels(self):
        return np.array(self)

    __hash__ = object.__hash__


@pytest.mark.parametrize(
    ('counts', 'kept'), [([12, 100, 40], [4, 100, 20]), ([2, 100, 40], [2, 100, 20]), ([90, 100, 80], [90, 20, 4])]
)
def test_skewed_data_keeps_its_head(counts, kept):
    dataset = LongTailDataset(Labelled(np.repeat(range(3), counts)), imbalance_ratio=25)
    assert np.bincount(dataset.get_gt_labels()).tolist() == kept


def test_an_imbalance_ratio_beside_data_gets_a_message(data, tmp_path, capsys):
    option = 'train_dataloader.dataset.imbalance_ratio=10'
    with pytest.raises(SystemExit) as stop:
        main(['train', 'quickstart', '--data', str(data), '--work-dir', str(tmp_path), '--cfg-options', option])
    assert 'imbalance_ratio is not a setting of your own images' in f'{stop.value}{capsys.readouterr().err}'


@pytest.mark.parametrize('name', ['tde_rx50_imagenet-lt', 'tde_r50_places-lt'])
def test_the_last_batch_norm_of_a_block_starts_at_one(name):
    one_stage = dict(num_stages=1, strides=(1,), dilations=(1,), out_indices=(0,))
    backbone = MODELS.build(dict(Config.fromfile(mmlt.config_path(name)).model.backbone, **one_stage))
    backbone.init_weights()
    assert backbone.layer1[0].norm3.weight.eq(1).all()
