"""`mmlt train finetune`, on timm's tiny test networks."""

import argparse
import copy
import json
import shutil

import numpy as np
import pytest
import timm
import torch
from mmengine.config import Config
from mmengine.logging import MessageHub
from mmpretrain.apis import ImageClassificationInferencer
from support import add_open_sampling, changed, log_of, on_ranks, recorder, scores, train, weights, write_image

import mmlt
from mmlt.analysis.model import Model, find_run
from mmlt.commands.overrides import use_data, use_open_set
from mmlt.engine.finetune_settings import settled
from mmlt.errors import UsageError
from mmlt.models import FinetuneClassifier, GrowingCropPreprocessor, TimmFeatures
from mmlt.models.backbones.adapters import Adapter
from mmlt_cli import main

NAMES = ['red', 'blue', 'green']


def pretrained(name):
    torch.manual_seed(0)
    return timm.create_model(name, **(dict(img_size=32) if 'vit' in name else {})).state_dict()


@pytest.fixture
def cfg(data, tmp_path, monkeypatch):
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path / 'cache'))
    torch.save(pretrained('test_vit'), tmp_path / 'weights.pth')
    cfg = Config.fromfile(mmlt.config_path('finetune'))
    use_data(cfg, dict(data_root=str(data)))
    cfg.model.backbone.update(model_name='test_vit', weights=str(tmp_path / 'weights.pth'), size=32)
    for split in ('train', 'val', 'test'):
        cfg[f'{split}_dataloader'].update(num_workers=0, collate_fn=dict(type='default_collate'))
    return changed(cfg, work_dir=str(tmp_path / 'run'), **{'speed.precision': 'fp32'})


@pytest.fixture
def passes(monkeypatch):
    """Gives the number of images that the backbone has seen since the last call."""
    seen, forward = [], TimmFeatures.forward

    def counting(self, images):
        seen.append(len(images) * bool(images.any()))  # a blank image measures the width
        return forward(self, images)

    def count():
        total, seen[:] = sum(seen), []
        return total

    monkeypatch.setattr(TimmFeatures, 'forward', counting)
    return count


def opened(folder):
    config, checkpoint = find_run(folder)
    return Model(Config.fromfile(config), checkpoint)


@pytest.mark.parametrize(
    ('name', 'option', 'moves'),
    [
        ('test_vit', 'tune=head', False),
        ('test_resnet', 'tune=head', False),
        ('test_vit', 'tune=adapters', False),
        ('test_vit', 'tune=all', True),
        ('test_vit', 'tune_backbone=True', True),
    ],
)
def test_from_a_local_file_to_the_hosts_inferencer(data, tmp_path, name, option, moves):
    source, run = pretrained(name), tmp_path / 'run'
    torch.save(source, tmp_path / 'weights.pth')
    backbone = dict(model_name=name, weights=tmp_path / 'weights.pth', size=32)
    options = [f'model.{option}', *(f'model.backbone.{key}={value}' for key, value in backbone.items())]
    options += [f'{split}_dataloader.num_workers=0' for split in ('train', 'val', 'test')]
    main(['train', 'finetune', '--data', str(data), '--work-dir', str(run), '--cfg-options', *options])
    (tmp_path / 'weights.pth').unlink()
    inferencer = ImageClassificationInferencer(*map(str, find_run(run)))
    assert [result['pred_class'] for result in inferencer([str(data / 'test' / n / '0.png') for n in NAMES])] == NAMES
    backbone = inferencer.model.backbone.cpu()
    assert any(not torch.equal(value, source[key]) for key, value in backbone.network.state_dict().items()) == moves
    assert [bool(adapter.up.weight.any()) for adapter in backbone.adapters] == [True] * 6 * ('adapters' in option)
    assert opened(run).record.prior_left == pytest.approx([1 / 3] * 3)
    main(['rebalance', str(run), '--work-dir', str(tmp_path / 'new')])
    assert scores(*find_run(tmp_path / 'new'), tmp_path / 'test')['lt/top1'] == 100


def test_each_image_passes_once(cfg, data, tmp_path, passes):
    folder = shutil.copytree(data, tmp_path / 'images')
    use_data(cfg, dict(data_root=str(folder)))
    train(cfg)
    assert passes() == 32 + 13
    assert scores(*find_run(cfg.work_dir), tmp_path / 'test')['lt/balanced'] == 100
    main(['rebalance', cfg.work_dir, '--work-dir', str(tmp_path / 'new')])
    main(['report', cfg.work_dir, str(tmp_path / 'new'), '--out', str(tmp_path / 'report.html')])
    assert passes() == 0
    for number, split in enumerate(['train', 'train', 'test']):
        write_image(folder / split / 'amber' / f'{number}.png', np.full((8, 8, 3), (0, 190 + number, 250)))
    write_image(folder / 'train' / 'red' / '0.png', np.full((8, 8, 3), (9, 9, 222)))
    use_data(cfg, dict(data_root=str(folder)))
    train(cfg)
    assert passes() == 4


def test_stored_features_are_never_stale(cfg, data, passes):
    train(cfg)
    model = opened(cfg.work_dir)
    images = [dict(img_path=str(data / 'test' / name / '0.png'), decoding=model.record.decoding) for name in NAMES]

    def direct(model):
        inputs = model.network.data_preprocessor({'inputs': [model.pipeline(dict(i))['inputs'] for i in images]})
        return model.network.extract_feat(inputs['inputs'])[0].cpu()

    passes()
    stored = model.features(images, 'some')
    assert passes() == 0
    torch.testing.assert_close(stored, direct(model), atol=1e-4, rtol=1e-4)
    others = [
        Model(changed(model.cfg, **{key: value}), model.checkpoint_path)
        for key, value in {
            'data_preprocessor.to_rgb': False,
            'speed.precision': 'bf16',
            'test_dataloader.dataset.pipeline.1.interpolation': 'nearest',
        }.items()
    ]
    model.network.backbone.network.norm.bias.add_(1)
    for other in [*others, model]:
        features = other.features(images, 'some')
        assert not torch.allclose(features, stored, atol=1e-4)
        torch.testing.assert_close(features, direct(other))


def test_resuming_needs_no_pretrained_weights(cfg, tmp_path):
    cfg.model.tune = 'adapters'
    train(cfg, **{'train_cfg.max_epochs': 1})
    (tmp_path / 'weights.pth').unlink()
    assert train(cfg, resume=True, **{'train_cfg.max_epochs': 2}).epoch == 2


def test_a_starting_point_of_another_size_and_head_gets_the_rest(cfg, tmp_path):
    train(cfg)
    start = {'load_from': find_run(cfg.work_dir)[1], 'work_dir': str(tmp_path / 'next'), 'model.backbone.size': 48}
    model = train(cfg, **start, **{'optim_wrapper.optimizer.lr': 0, 'train_cfg.max_epochs': 1}).model
    expected = TimmFeatures('test_vit', str(tmp_path / 'weights.pth'), 48)
    expected.init_weights()
    assert torch.equal(model.backbone.network.pos_embed.cpu(), expected.network.pos_embed)
    assert model.head.weight.norm(dim=1).tolist() == pytest.approx([1] * 3)  # class means


@pytest.mark.parametrize('part', ['lora', 'neck', 'mixup', 'open set'])
def test_other_parts_train(cfg, pool, passes, part):
    if part == 'lora':
        cfg.model.backbone = dict(type='LoRAModel', module=cfg.model.backbone, rank=2, targets=[dict(type='qkv')])
    elif part == 'neck':
        cfg.model.neck = dict(type='LinearNeck', out_channels=12, init_cfg=None, norm_cfg=None)
    elif part == 'mixup':
        cfg.model.train_cfg = dict(augments=dict(type='Mixup', alpha=0.2))
    else:
        add_open_sampling(cfg, pool)
    cfg.train_cfg.max_epochs = 2
    train(cfg)
    assert (passes() == 45 + 64 * (part == 'open set')) == (part in ('neck', 'open set'))
    first, last = (weights(f'{cfg.work_dir}/epoch_{epoch}.pth') for epoch in (1, 2))
    moved = {name for name in last if not torch.equal(first[name], last[name])}
    learnt = {name for name in last if name.startswith(('head.', 'neck.')) or '.lora_' in name}
    assert moved == learnt and (len(moved) > 1) == (part in ('lora', 'neck'))


def test_a_pool_joins_the_fit_and_its_features_are_stored(cfg, pool, passes, tmp_path):
    use_open_set(cfg, str(pool))
    assert 'The pool, of which 32 images were tried' in log_of(train(cfg))
    assert passes() == 45 + 32
    assert train(cfg, work_dir=str(tmp_path / 'again')).model.fit_head and passes() == 0


def test_plain_attention_gives_the_same_features(tmp_path):
    torch.save(pretrained('test_vit'), tmp_path / 'weights.pth')
    backbone, images = TimmFeatures('test_vit', str(tmp_path / 'weights.pth'), 32), torch.randn(2, 3, 32, 32)
    backbone.init_weights()
    fused = backbone(images)
    backbone.unfuse_attention()
    assert not any(block.attn.fused_attn for block in backbone.network.blocks)
    torch.testing.assert_close(backbone(images), fused, atol=1e-4, rtol=1e-4)


def test_two_ranks_fit_what_one_process_does(cfg, tmp_path, monkeypatch):
    monkeypatch.setenv('MMLT_STORE_MB', '0')  # so that the single process does its own work
    cfg.custom_imports.imports.append('support')
    cfg.custom_hooks.append(dict(type='Recorder'))
    ranks = on_ranks(cfg)
    single = train(cfg)
    assert 'Cross-validation chose' in log_of(single)
    torch.testing.assert_close(ranks[0]['state'], ranks[1]['state'], atol=0, rtol=0)
    torch.testing.assert_close(ranks[0]['state'], single.model.cpu().state_dict(), atol=1e-2, rtol=1e-2)
    assert ranks[0]['validations'][0]['metrics'] == pytest.approx(recorder(single).validations[0]['metrics'], abs=0.1)


@pytest.mark.parametrize(
    ('name', 'side', 'size', 'expected'),
    [
        ('vit_small_patch14_dinov2.lvd142m', 32, 'auto', 154),
        ('vit_small_patch14_dinov2.lvd142m', 400, 'auto', 224),
        ('vit_base_patch32_224', 32, 'auto', 160),
        ('vit_base_patch32_224', 32, 126, 128),
        ('resnet18', 32, 126, 126),
    ],
)
def test_the_size_suits_the_images_and_the_patch(cfg, tmp_path, name, side, size, expected):
    for label in (0, 1):
        for split in ('train', 'test'):
            write_image(tmp_path / 'sized' / split / str(label) / 'a.png', np.random.randint(0, 255, (side, side, 3)))
    use_data(cfg, dict(data_root=str(tmp_path / 'sized')))
    cfg.model.backbone.update(model_name=name, size=size)
    final = settled(cfg)
    assert final.model.backbone.size == final.test_dataloader.dataset.pipeline[1].scale == expected


def test_a_checkpoint_keeps_its_size(cfg, tmp_path):
    train(cfg)
    cfg.model.backbone.size, checkpoint = 'auto', find_run(cfg.work_dir)[1]
    assert Model(cfg, checkpoint).network.backbone.size == 32
    cfg.dump(tmp_path / 'open.py')
    assert scores(tmp_path / 'open.py', checkpoint, tmp_path / 'test', '--tta')['lt/top1'] == 100


def test_the_first_formats_settings_build_the_same_network():
    backbone = dict(type='TimmFeatures', model_name='test_vit', weights=None, size=48)
    model = FinetuneClassifier(backbone, dict(type='CosineHead', num_classes=3), tune_backbone=False)
    network = timm.create_model('test_vit', img_size=48, num_classes=0).eval()
    state = {f'backbone.network.{key}': value for key, value in network.state_dict().items()}
    grey = torch.full((3, 1, 1), 127.5)
    model.load_state_dict({**state, 'backbone.mean': grey, 'backbone.std': grey, 'head.weight': torch.ones(3, 64)})
    images = 255 * torch.rand(2, 3, 48, 48)
    torch.testing.assert_close(model.extract_feat(images)[0], network(images / 127.5 - 1))


def test_the_corners_of_an_oblong_image_are_seen(cfg):
    train(cfg)
    model, image = opened(cfg.work_dir), np.zeros((40, 200, 3), np.uint8)
    marked = image.copy()
    marked[-6:, -6:] = 255
    assert not torch.allclose(*model.features([dict(img=image), dict(img=marked)], 'some'), atol=1e-3)


def test_timms_training_checkpoints_load(tmp_path):
    averaged = timm.create_model('test_resnet', num_classes=7).state_dict()
    state = {'state_dict': pretrained('test_resnet'), 'state_dict_ema': {f'module.{k}': v for k, v in averaged.items()}}
    torch.save({**state, 'args': argparse.Namespace(lr=0.1)}, tmp_path / 'model_best.pth.tar')
    backbone = TimmFeatures('test_resnet', str(tmp_path / 'model_best.pth.tar'), 32)
    backbone.init_weights()
    assert torch.equal(backbone.network.layer1[0].conv1.weight, averaged['layer1.0.conv1.weight'])


def test_a_hub_model_opens_again_without_the_hub(cfg, tmp_path, monkeypatch):
    source = timm.create_model('test_vit', img_size=32, depth=2)
    timm.models._hub.save_for_hf(
        source, tmp_path / 'hub', model_args=dict(img_size=32, depth=2), safe_serialization=True
    )
    described = json.loads((tmp_path / 'hub' / 'config.json').read_text())
    described['pretrained_cfg']['mean'] = [0.2] * 3
    (tmp_path / 'hub' / 'config.json').write_text(json.dumps(described))
    monkeypatch.setattr(
        timm.models._hub, 'hf_hub_download', lambda repo_id, filename, **_: str(tmp_path / 'hub' / filename)
    )
    cfg.model.backbone.update(model_name='hf-hub:someone/something', weights=None)
    train(cfg)
    shutil.rmtree(tmp_path / 'hub')
    backbone = opened(cfg.work_dir).network.backbone.cpu()
    assert torch.equal(backbone.network.blocks[-1].mlp.fc1.weight, source.blocks[1].mlp.fc1.weight)
    assert backbone.mean.flatten().tolist() == pytest.approx([51] * 3)
    with pytest.raises(UsageError, match='Check the name'):
        settled(cfg)


@pytest.mark.parametrize('name', ['test_vit', 'test_resnet'])
def test_patch_statistics(name):
    backbone, images = TimmFeatures(name, size=64, patch_statistics=True), 255 * torch.rand(2, 3, 64, 64)
    normalised = (images - backbone.mean) / backbone.std
    maps = backbone.network.forward_features(normalised).detach().numpy()
    patches, axes = (maps[:, 1:], 1) if name == 'test_vit' else (maps, (2, 3))
    expected = np.hstack([backbone.network(normalised).detach(), patches.max(axes), patches.std(axes)])
    np.testing.assert_allclose(backbone(images)[0].detach(), expected, atol=1e-4)


def test_an_adapter_sits_beside_the_mlp():
    backbone = TimmFeatures('test_vit', size=32)
    plain, tokens = copy.deepcopy(backbone.network.blocks[0]), torch.randn(2, 5, 64)
    backbone.add_adapters(100)
    assert backbone.adapters[0].down.out_features == 8  # 100 classes over 12 is 8.3
    assert torch.equal(backbone.network.blocks[0](tokens), plain(tokens))
    backbone = copy.deepcopy(backbone)  # as EMAHook does
    adapter = backbone.adapters[0]
    adapter.up.weight.data.normal_()
    adapter.scale.data.fill_(0.5)
    middle = torch.nn.functional.layer_norm(tokens + plain.ls1(plain.attn(plain.norm1(tokens))), [64])
    added = 0.5 * (middle @ adapter.down.weight.T).relu() @ adapter.up.weight.T
    torch.testing.assert_close(backbone.network.blocks[0](tokens), plain(tokens) + adapter.unit * added)


@pytest.mark.parametrize(('size', 'unit'), [(0.03, 0.03), (5.0, 1.0)])
def test_an_adapter_is_scaled_to_its_first_tokens_and_a_trained_one_keeps_its_scale(size, unit):
    def adapter():
        return Adapter(timm.models.vision_transformer.Block(64, 2), 4)

    first, tokens = adapter(), size * torch.randn(8, 50, 64, generator=torch.Generator().manual_seed(0))
    first(tokens), first(2 * tokens)
    assert float(first.unit) == pytest.approx(unit, rel=0.03)
    first.up.weight.data.normal_()
    resumed, earlier, state = adapter(), adapter(), first.state_dict()
    resumed.load_state_dict(state)
    earlier.load_state_dict({name: value for name, value in state.items() if name != 'unit'})
    torch.testing.assert_close(resumed(tokens / 9), first(tokens / 9))
    torch.testing.assert_close(earlier(tokens) * first.unit, first(tokens))


@pytest.mark.parametrize(('step', 'least'), [(0, 0.08), (50, 0.54), (100, 1)])
def test_crops_grow_over_the_run(step, least):
    MessageHub.get_current_instance().update_info_dict(dict(iter=step, max_iters=100))
    ramps = torch.arange(64).expand(500, 3, 64, 64)
    crops = GrowingCropPreprocessor()({'inputs': ramps}, training=True)['inputs'][:, 0, 0]
    areas = ((crops[:, -2] - crops[:, 1]) / 61) ** 2
    assert (float(areas.min()), float(areas.max())) == pytest.approx((least, 1), abs=0.02)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'model.tune': 'everything'}, "'head', 'adapters' or 'all'"),
        ({'model.tune': 'adapters', 'model.backbone.model_name': 'test_resnet'}, 'transformer blocks'),
        ({'model.tune': 'adapters', 'model.backbone.model_name': 'test_convnext'}, 'transformer blocks'),
        ({'model.backbone.model_name': 'test_resnet'}, 'is of that model'),
        ({'model.backbone.model_name': 'no_such_net'}, 'timm has no model'),
        ({'model.backbone.size': 'big'}, 'number of pixels'),
    ],
)
def test_mistakes_name_the_remedy(cfg, options, message):
    with pytest.raises(UsageError, match=message):
        train(cfg, **options)


def test_a_fitted_runs_config_does_not_pretend_to_tune(cfg):
    with pytest.raises(UsageError, match='start from `mmlt train finetune`'):
        train(settled(cfg), **{'model.tune': 'all'})
