"""Whole runs of the methods that train on several views."""

import csv

import numpy as np
import pytest
import torch
from support import add_open_sampling, build, changed, on_ranks, recorder, train, weights

import mmlt
from mmlt.errors import UsageError
from mmlt.host.safe_loading import read_record
from mmlt_cli import main

METHODS = ['proco', 'self-distillation', 'mdcs']


def with_method(cfg, name, per_image=1):
    model, views = cfg.model, 3 if name == 'proco' else 2
    model.update(type='MultiViewClassifier')
    model.head.loss.type = 'LogitAdjustedLoss'
    if name == 'proco':
        model.terms = dict(proco=dict(type='ProCoLoss', hidden=8, width=16))
    else:
        model.update(terms=dict(distillation=dict(type='SelfDistillationLoss')), head_views=(0, 1))
    if name == 'mdcs':
        model.backbone, model.neck = dict(type='Experts', network=model.backbone, own=['conv']), None
        model.head.update(type='ExpertsHead', in_channels=24)
    augment = dict(operations=['brightness'], per_image=per_image, strength=0.2)
    cfg.data_preprocessor.update(type='AugmentingPreprocessor', views=[dict()] * views, **augment)
    cfg.optim_wrapper.optimizer.lr = 0.05 if name == 'self-distillation' else 0.01
    return cfg


@pytest.mark.parametrize('beside', ['nothing', 'tde', 'pool', 'mixup'])
@pytest.mark.parametrize('name', METHODS)
def test_it_learns_beside_the_other_methods(cfg, pool, name, beside):
    with_method(cfg, name)
    if beside == 'tde':
        cfg.model.head.update(type='TDEHead', loss=dict(type='CrossEntropyLoss'))
        cfg.optim_wrapper.optimizer.lr = 0.005
    elif beside == 'pool':
        add_open_sampling(cfg, pool, ratio=0.25).model.head.loss.eta = 0.1
    elif beside == 'mixup':
        cfg.model.train_cfg = dict(augments=dict(type='Mixup', alpha=0.2))
    runner = train(cfg, train_cfg=dict(max_epochs=12, val_interval=12))
    assert recorder(runner).validations[-1]['metrics']['lt/top1'] == 100
    total, *parts = (
        runner.message_hub.get_scalar(f'train/loss{part}').current()
        for part in ('', '_head', f'_{next(iter(cfg.model.terms))}')
    )
    assert total == pytest.approx(sum(parts), rel=1e-4) and all(parts)
    if beside != 'pool':
        left = [6 / 32, 24 / 32, 2 / 32] if beside == 'tde' else [1 / 3] * 3
        assert read_record(f'{cfg.work_dir}/epoch_12.pth').prior_left == pytest.approx(left)


@pytest.mark.parametrize('name', METHODS)
def test_a_resumed_run_equals_an_unbroken_one(cfg, name):
    cfg = changed(with_method(cfg, name), **{'train_cfg.max_epochs': 3, 'default_hooks.checkpoint.interval': 1})
    train(cfg)
    unbroken = weights(f'{cfg.work_dir}/epoch_3.pth')
    train(cfg, resume=True, load_from=f'{cfg.work_dir}/epoch_1.pth')
    torch.testing.assert_close(weights(f'{cfg.work_dir}/epoch_3.pth'), unbroken, atol=0, rtol=0)


@pytest.mark.parametrize('name', [*METHODS, 'no term'])
def test_two_ranks_with_a_pool_equal_one_process(cfg, pool, name):
    add_open_sampling(with_method(cfg, name, per_image=0), pool, ratio=0.25)
    cfg.model.terms = {} if name == 'no term' else cfg.model.terms
    cfg.sync_bn = 'torch'  # for ProCo's projector
    ranks, single = on_ranks(cfg, **{'train_dataloader.batch_size': 4}), train(cfg)
    for rank in ranks:
        torch.testing.assert_close(rank['state'], single.model.cpu().state_dict(), atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize('name', ['proco', 'mdcs'])
def test_the_model_goes_into_use(cfg, data, tmp_path, monkeypatch, name):
    onnxruntime = pytest.importorskip('onnxruntime')
    monkeypatch.chdir(tmp_path)
    cfg.test_dataloader.dataset.pipeline.insert(-1, dict(type='Resize', scale=8))  # export needs a size
    changed(with_method(cfg, name), train_cfg=dict(max_epochs=12, val_interval=12)).dump('tiny.py')
    main(['train', 'tiny.py'])
    main(['report', 'run'])
    main(['predict', 'run', str(data / 'test'), '--out', 'labels.csv'])
    main(['export', 'run', '--out', 'model.onnx'])
    main(['rebalance', 'run'])
    rows = list(csv.DictReader((tmp_path / 'labels.csv').read_text(encoding='utf-8-sig').splitlines()))
    assert len(rows) == 13 and all(f'/{row["class"]}/' in row['image'] for row in rows)
    images = np.full((3, 8, 8, 3), 45, np.uint8) + 180 * np.eye(3, dtype=np.uint8)[:, None, None]
    served = onnxruntime.InferenceSession('model.onnx').run(None, {'image': images})[0]
    assert [mmlt.load('run').classes[label] for label in served.argmax(1)] == ['red', 'green', 'blue']


@pytest.mark.parametrize('views', [1, 4])
def test_a_missing_or_unused_view_is_refused(cfg, views):
    with_method(cfg, 'proco').data_preprocessor.views = [dict()] * views
    runner = build(cfg)
    with pytest.raises(UsageError, match=rf'views \[0, 1, 2\], and the preprocessor makes {views}'):
        runner.train()
    assert runner.iter == 0
