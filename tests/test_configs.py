"""Every shipped config, and every snippet in the docs, goes through a training step and an evaluation."""

import re
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmpretrain.registry import MODELS
from support import REPO, build, tiny_config, write_classes

import mmlt
from mmlt.commands.overrides import use_data, use_open_set
from mmlt.datasets.configs import innermost
from mmlt.datasets.loader import index_sampler

CONFIGS = sorted(path.stem for path in (REPO / 'configs').glob('*.py') if path.stem != 'finetune')
#: Each method's part, and the config names that promise it.
PARTS = {
    'TDEHead': '^tde|^quickstart',
    'OpenSamplingLoss': 'open-sampling',
    'LogitAdjustedLoss': '^(balanced-softmax|logit-adjustment|best|fast|proco|self-distillation|mdcs)',
    'ProCoLoss': '^proco',
    'SelfDistillationLoss': '^(self-distillation|mdcs)',
    'ExpertsHead': '^mdcs',
    'ClassBalancedLoss': '^(cb|drw)',
    'LDAMLoss': '^ldam',
    'LabelAwareSmoothingLoss': '^mislas',
    'LWSHead': '^(lws|mislas)',
    'SecondStageClassifier': '^(crt|lws|mislas)',
    'RebalancingSampler': '^(balanced-sampling|sqrt|progressive|drs|crt|lws|mislas)',
}
SNIPPETS = {
    f'{page.stem}-{number}': code
    for page in [REPO / 'README.md', *sorted((REPO / 'docs').glob('*.md'))]
    for number, code in enumerate(re.findall(r'```python\n(_base_ = .*?)```', page.read_text(), re.DOTALL))
}


def one_step(cfg, work_dir):
    """Also shrinks the images and the test set, for time."""
    cfg.update(work_dir=str(work_dir), log_level='ERROR')
    cfg.default_hooks.checkpoint = None
    cfg.train_cfg.max_epochs = 1
    for loader in (cfg.train_dataloader, cfg.val_dataloader):
        loader.update(batch_size=4, num_workers=0, num_batch_per_epoch=1, collate_fn=dict(type='default_collate'))
        for step in innermost(loader.dataset).pipeline:
            step.update({key: 32 for key in ('scale', 'crop_size') if key in step})
    if cfg.model.type == 'SecondStageClassifier':
        head = dict(type='LinearClsHead', num_classes=3, in_channels=cfg.model.head.in_channels)
        first = dict(type='ImageClassifier', backbone=cfg.model.backbone, head=head)
        cfg.load_from = str(work_dir / 'first.pth')
        torch.save(MODELS.build(first).state_dict(), cfg.load_from)
    runner, start = build(cfg), {}
    model = runner.model
    model.backbone.register_forward_pre_hook(lambda *_: None if start else start.update(deepcopy(model.state_dict())))
    runner.train()
    assert runner.iter == 1
    assert any(not torch.equal(value, start[f'head.{name}']) for name, value in model.head.named_parameters())
    with torch.no_grad():
        results = model.eval().test_step(next(iter(runner.val_dataloader)))
    right = np.array([bool(result.pred_label == result.gt_label) for result in results])
    assert runner.message_hub.get_scalar('val/lt/top1').current() == pytest.approx(100 * right.mean())
    return {type(part).__name__ for part in (*model.modules(), index_sampler(runner.train_dataloader))}


@pytest.mark.parametrize('name', CONFIGS)
def test_config(name, data, pool, tmp_path):
    cfg = Config.fromfile(mmlt.config_path(name))
    assert cfg.randomness.seed == 0 and cfg.auto_scale_lr.enable
    assert cfg.model.head.num_classes == cfg.data_preprocessor.num_classes
    use_data(cfg, dict(data_root=str(data)))
    if 'open-sampling' in name:
        use_open_set(cfg, str(pool))
    parts = one_step(cfg, tmp_path)
    assert parts & PARTS.keys() == {part for part, names in PARTS.items() if re.search(names, name)}


@pytest.mark.parametrize(
    ('name', 'kind', 'test_split'),
    [
        ('tde_r32_cifar100-lt', 'CIFAR100BGR', 'test'),
        ('tde_rx50_imagenet-lt', 'ImageNetLT', 'test'),
        ('tde_r50_places-lt', 'PlacesLT', 'test'),
        ('tde_r50_inat18', 'INaturalist2018', 'test'),
    ],
)
def test_configs_use_the_official_data(name, kind, test_split):
    cfg = Config.fromfile(mmlt.config_path(name))
    train_set, test_set = innermost(cfg.train_dataloader.dataset), cfg.test_dataloader.dataset
    assert (train_set.type, train_set.split, test_set.type, test_set.split) == (kind, 'train', kind, test_split)


@pytest.mark.parametrize('name', SNIPPETS)
def test_snippet(name, data, pool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    base = tiny_config(data, tmp_path / 'run', ours=False, custom_hooks=[], custom_imports=dict(imports=[]))
    base.model.backbone = dict(type='ResNet_CIFAR', depth=18, base_channels=8, stem_channels=8)
    base.model.head.in_channels = 64
    base.dump('my_config.py')
    write_classes('data/open-set', dict(red=4), seed=9)
    Path('snippet.py').write_text(SNIPPETS[name])
    cfg = Config.fromfile('snippet.py')
    if 'config_path' in SNIPPETS[name]:
        use_data(cfg, dict(data_root=str(data)))
    else:
        cfg.model.head.num_classes = 3
    one_step(cfg, tmp_path)


def test_the_open_sampling_authors_weights_score_as_published(test_data, unpacked, tmp_path):
    with np.load(test_data / 'reference' / 'open_sampling_resnet32.npz') as file:
        state = {f'backbone.{key}'.replace('backbone.linear', 'head.fc'): torch.tensor(file[key]) for key in file}
    torch.save(state, tmp_path / 'authors.pth')
    cfg = Config.fromfile(mmlt.config_path('open-sampling_r32_cifar10-lt'))
    use_data(cfg, dict(data_root=str(unpacked('cifar10-lt'))))
    runner = build(cfg, work_dir=str(tmp_path), load_from=str(tmp_path / 'authors.pth'), speed=dict(precision='fp32'))
    assert runner.test()['lt/top1'] == pytest.approx(78.68, abs=0.015)
