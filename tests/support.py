"""Tiny data, tiny configs and a hook that records what training sees."""

import copy
import json
import multiprocessing
import os
import socket
import traceback
from pathlib import Path

import cv2
import numpy as np
import torch
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.model import BaseModule
from mmengine.registry import RUNNERS
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS, MODELS
from mmpretrain.structures import DataSample

import mmlt
from mmlt_cli import main

REPO = Path(__file__).resolve().parents[1]
# The largest class is not the first.
COUNTS = {'blue': 6, 'green': 24, 'red': 2}
BGR = {'blue': (200, 20, 20), 'green': (20, 200, 20), 'red': (20, 20, 200)}


def write_image(path, image):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), np.asarray(image, np.uint8))[1].tobytes())


def write_classes(folder, counts, side=8, seed=0):
    random = np.random.default_rng(seed)
    for name, count in counts.items():
        for index in range(count):
            write_image(Path(folder, name, f'{index}.png'), BGR[name] + random.integers(0, 50, (side, side, 3)))


def samples(targets):
    setter = DataSample.set_gt_label if torch.as_tensor(targets).ndim == 1 else DataSample.set_gt_score
    return [setter(DataSample(), target) for target in torch.as_tensor(targets)]


@MODELS.register_module()
class TinyNet(BaseModule):
    """Without BatchNorm, several ranks can match one process exactly."""

    def __init__(self, batch_norm=False):
        super().__init__()
        self.conv = torch.nn.Conv2d(3, 8, 3)
        self.norm = torch.nn.BatchNorm2d(8) if batch_norm else torch.nn.Identity()

    def forward(self, x):
        return (self.norm(self.conv(x)).tanh(),)


@HOOKS.register_module()
class Recorder(Hook):
    priority = 'HIGH'  # while EMAHook's weights are in place

    def __init__(self, fail_at=None, fail_rank=0):
        self.steps, self.validations = [], []
        self.fail_at, self.fail_rank = fail_at, fail_rank

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if runner.iter == self.fail_at and runner.rank == self.fail_rank:
            raise RuntimeError(f'rank {runner.rank} broke')
        labels = [int(sample.gt_label) for sample in data_batch['data_samples']]
        # Each pool image has its own flat grey, so a pixel tells which it is.
        pixels = [int(image[0, 4, 4]) for image in data_batch['inputs'] if image.shape[1] > 4]
        lr = runner.optim_wrapper.get_lr()['lr'][0]
        self.steps.append(dict(epoch=runner.epoch, labels=labels, pixels=pixels, lr=lr))

    def after_val_epoch(self, runner, metrics=None):
        head = getattr(runner.model, 'module', runner.model).head
        tde = isinstance(head, mmlt.models.TDEHead)
        state = dict(mean=head.feature_mean.clone(), alpha=float(head.current_alpha())) if tde else {}
        self.validations.append(dict(state, metrics=dict(metrics)))


def recorder(runner):
    return next(hook for hook in runner.hooks if isinstance(hook, Recorder))


def open_draws(steps, num_classes=3):
    """(pool image, label) for every open-set image in these steps."""
    pairs = [pair for step in steps for pair in zip(step['pixels'], step['labels'])]
    return [(pixel, label - num_classes) for pixel, label in pairs if label >= num_classes]


def tiny_config(data, work_dir, ours=True, augment=False, **overrides):
    """Cross-entropy with LongTailHook, under our runner or the host's."""
    random_steps = [dict(type='RandomCrop', crop_size=8, padding=1), dict(type='RandomFlip', prob=0.5)]

    def loader(split):
        steps = random_steps if augment and split == 'train' else []
        pipeline = [dict(type='LoadImageFromFile'), *steps, dict(type='PackInputs')]
        return dict(
            batch_size=8,
            num_workers=0,
            persistent_workers=False,
            collate_fn=dict(type='default_collate'),
            sampler=dict(type='DefaultSampler', shuffle=split == 'train'),
            dataset=dict(type='CustomDataset', data_root=str(Path(data, split)), pipeline=pipeline),
        )

    cfg = Config(
        dict(
            custom_imports=dict(imports=['mmlt', 'support']),
            default_scope='mmpretrain',
            work_dir=str(work_dir),
            data_preprocessor=dict(num_classes=3, mean=[128] * 3, std=[64] * 3, to_rgb=True),
            model=dict(
                type='ImageClassifier',
                backbone=dict(type='TinyNet'),
                neck=dict(type='GlobalAveragePooling'),
                head=dict(type='LinearClsHead', num_classes=3, in_channels=8, loss=dict(type='CrossEntropyLoss')),
            ),
            train_dataloader=loader('train'),
            val_dataloader=loader('test'),
            test_dataloader=loader('test'),
            train_cfg=dict(by_epoch=True, max_epochs=2),
            val_cfg={},
            test_cfg={},
            val_evaluator=dict(type='LongTailMetric'),
            test_evaluator=dict(type='LongTailMetric'),
            optim_wrapper=dict(optimizer=dict(type='SGD', lr=0.1, momentum=0.9)),
            param_scheduler=dict(type='StretchedLR', by_epoch=False, cosine=True),
            default_hooks=dict(checkpoint=dict(type='CheckpointHook', interval=-1)),
            custom_hooks=[dict(type='LongTailHook'), dict(type='Recorder')],
            randomness=dict(seed=3),
            speed=dict(precision='fp32'),
            **(dict(runner_type='LongTailRunner') if ours else {}),
        )
    )
    cfg.merge_from_dict(overrides)
    return cfg


def add_open_sampling(cfg, pool, ratio=1.0, parts=('dataset', 'loss', 'hook'), **dataset):
    if 'dataset' in parts:
        closed = cfg.train_dataloader.dataset
        cfg.train_dataloader.dataset = dict(
            type='OpenSamplingDataset', dataset=closed, open_set=str(pool), ratio=ratio, **dataset
        )
    if 'loss' in parts:
        cfg.model.head.loss = dict(type='OpenSamplingLoss', eta=0.5, loss=cfg.model.head.get('loss'))
    if 'hook' in parts:
        cfg.custom_hooks = [*cfg.custom_hooks, dict(type='ComplementaryLabelHook')]
    return cfg


def changed(cfg, **overrides):
    cfg = copy.deepcopy(cfg)
    cfg.merge_from_dict(copy.deepcopy(overrides))
    return cfg


def build(cfg, **overrides):
    cfg = changed(cfg, **overrides)
    cfg.experiment_name = os.urandom(4).hex()  # runners of one second would share a message hub
    return RUNNERS.build(cfg) if 'runner_type' in cfg else Runner.from_cfg(cfg)


def train(cfg, **overrides):
    runner = build(cfg, **overrides)
    runner.train()
    # Left to the garbage collector, each persistent worker would take five seconds to end.
    runner.train_loop.dataloader_iterator = None
    runner.train_dataloader._iterator = None
    return runner


def log_of(runner):
    return next(Path(runner.log_dir).glob('*.log')).read_text()


def scores(config, checkpoint, folder, *flags):
    """What `mmlt test` reports."""
    out = folder / 'scores.json'
    outputs = ['--work-dir', str(folder), '--out', str(out), '--out-item', 'metrics']
    main(['test', str(config), str(checkpoint), *outputs, *flags])
    return json.loads(out.read_text())


def files_in(folder, pattern='**/*'):
    """The contents of the files, by their path in the folder."""
    paths = [path for path in Path(folder).glob(pattern) if path.is_file() and path.name != '.lock']
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def weights(path):
    return torch.load(path, weights_only=True)['state_dict']


def _in_process(cfg, mode, env, result):
    os.environ.update(env)
    torch.set_num_threads(1)
    try:
        runner = build(Config(cfg))
        outcome = getattr(runner, mode)()
        notes = recorder(runner)
        state = getattr(runner.model, 'module', runner.model).state_dict()
        metrics = outcome if mode == 'test' else None
        shared = getattr(runner, 'shared_images', None)
        seen = dict(steps=notes.steps, validations=notes.validations, shared_bytes=shared and shared.nbytes)
        torch.save(dict(seen, state=state, metrics=metrics), result)
    except Exception:
        torch.save(dict(error=traceback.format_exc()), result)


def start(cfg, result, mode='train', env=None):
    """Run a config in a real process of its own, forked from a server that has done the slow imports."""
    context = multiprocessing.get_context('forkserver')
    context.set_forkserver_preload(['mmlt', 'mmpretrain.engine', 'torch._dynamo'])
    process = context.Process(target=_in_process, args=(cfg.to_dict(), mode, env or {}, str(result)))
    process.start()
    return process


def on_ranks(cfg, world_size=2, mode='train', **overrides):
    """What each rank recorded."""
    cfg = changed(cfg, launcher='pytorch', **overrides)
    with socket.create_server(('127.0.0.1', 0)) as probe:
        port = probe.getsockname()[1]
    env = dict(MASTER_ADDR='127.0.0.1', MASTER_PORT=str(port), WORLD_SIZE=str(world_size), GLOO_SOCKET_IFNAME='lo')
    env['CUDA_VISIBLE_DEVICES'] = ''
    Path(cfg.work_dir).mkdir(parents=True, exist_ok=True)
    files = [Path(cfg.work_dir, f'rank{rank}.result') for rank in range(world_size)]
    processes = [
        start(cfg, file, mode, dict(env, RANK=str(rank), LOCAL_RANK=str(rank))) for rank, file in enumerate(files)
    ]
    try:
        for process in processes:
            process.join(180)
            assert process.exitcode == 0, 'a rank hung or crashed'
    finally:
        for process in processes:
            process.kill()
    results = [torch.load(file) for file in files]
    assert not any('error' in result for result in results), [result.get('error') for result in results]
    return results
