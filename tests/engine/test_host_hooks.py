"""Every hook that mmpretrain ships, under our runner and under the host's."""

from pathlib import Path

import mmpretrain.engine.hooks
import pytest
import torch
from mmpretrain.models import ImageClassifier
from mmpretrain.registry import MODELS
from support import add_open_sampling, changed, open_draws, recorder, tiny_config, train

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason='bit-for-bit results are promised on a CPU')

GREY = dict(type='RandomGrayscale', prob=1.0, keep_channels=True)
SMALLER = [dict(type='LoadImageFromFile'), dict(type='Resize', scale=5), GREY, dict(type='PackInputs')]
WORKERS = {'train_dataloader': dict(num_workers=1, persistent_workers=True)}
BY_ITERATION = {
    'train_cfg': dict(_delete_=True, by_epoch=False, max_iters=4, val_interval=4),
    'default_hooks.checkpoint.by_epoch': False,
}
NORMED = {'model.backbone.batch_norm': True}


@MODELS.register_module(force=True)
class WeightedClassifier(ImageClassifier):
    loss_lambda = 0.5

    def loss(self, inputs, data_samples):
        return {'loss': (1 + self.loss_lambda) * super().loss(inputs, data_samples)['loss']}


def switch(**recipe):
    return dict(type='SwitchRecipeHook', schedule=[dict(action_epoch=2, **recipe)])


# Each of these changes the weights.
TRAINING = [
    (switch(train_pipeline=SMALLER), {**WORKERS, 'speed.batched_input': False}),
    (switch(train_pipeline=SMALLER), WORKERS),
    (switch(loss=dict(type='LabelSmoothLoss', label_smooth_val=0.3, mode='original')), {}),
    (dict(type='PreciseBNHook', num_samples=16), NORMED),
    (dict(type='PreciseBNHook', num_samples=16, interval=2), {**NORMED, **BY_ITERATION}),
    (dict(type='EMAHook', momentum=0.3, evaluate_on_origin=True), {}),
    (dict(type='SetAdaptiveMarginsHook'), {'model.head': dict(type='ArcFaceClsHead', scale=4)}),
    (dict(type='WarmupParamHook', module_name='head.loss_module', param_name='loss_weight', warmup_epochs=1), {}),
    (dict(type='DenseCLHook', start_iters=3), {'model.type': 'WeightedClassifier'}),
    (dict(type='SwAVHook', batch_size=8, frozen_layers_cfg=dict(conv=3)), {}),
    (
        dict(type='SimSiamHook', fix_pred_lr=True, lr=0.3, adjust_by_epoch=False),
        {'optim_wrapper.paramwise_cfg': dict(custom_keys=dict(head=dict(fix_lr=True)))},
    ),
]


def under_both(cfg, hooks):
    """From the same weights, as the host's iteration loop draws a number before it makes them."""
    Path(cfg.work_dir).mkdir()
    torch.save(dict(state_dict=MODELS.build(cfg.model).state_dict()), start := f'{cfg.work_dir}/start.pth')
    for name in ('LongTailRunner', 'Runner'):
        custom_hooks = [dict(type='Recorder'), *hooks(name)]
        yield train(
            cfg, runner_type=name, work_dir=f'{cfg.work_dir}/{name}', custom_hooks=custom_hooks, load_from=start
        )


def saved(runner):
    return torch.load(next(Path(runner.work_dir).glob('*.pth')), weights_only=False)['state_dict']


def test_no_hook_is_left_out():
    others = {'ClassNumCheckHook', 'VisualizationHook', 'PrepareProtoBeforeValLoopHook'}
    assert others | {hook['type'] for hook, _ in TRAINING} == set(mmpretrain.engine.hooks.__all__)


@pytest.mark.parametrize(('hook', 'settings'), TRAINING, ids=[hook['type'] for hook, _ in TRAINING])
def test_a_hook_trains_the_same_weights(cfg, hook, settings):
    cfg = changed(cfg, val_evaluator=dict(type='Accuracy'), **settings)
    ours, theirs = ((saved(run), recorder(run).validations[-1]['metrics']) for run in under_both(cfg, lambda _: [hook]))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_the_class_check_and_the_pictures(cfg, tmp_path):
    def hooks(name):
        draw = dict(type='VisualizationHook', enable=True, interval=5, out_dir=str(tmp_path / name))
        return [draw, dict(type='ClassNumCheckHook')]

    runs = under_both(changed(cfg, **{'visualizer.type': 'UniversalVisualizer', 'train_cfg.max_epochs': 1}), hooks)
    ours, theirs = (
        {path.name: path.read_bytes() for path in (tmp_path / type(run).__name__).iterdir()} for run in runs
    )
    assert ours == theirs != {}


def test_a_retriever_gets_its_prototypes(cfg, tmp_path):
    encoder, gallery = [cfg.model.backbone, cfg.model.neck], cfg.test_dataloader
    cfg.model = dict(type='ImageToImageRetriever', image_encoder=encoder, head=cfg.model.head, prototype=gallery)
    cfg.val_evaluator = dict(type='DumpResults', out_file_path=str(tmp_path / 'results.pkl'))
    ours, theirs = under_both(cfg, lambda _: [dict(type='PrepareProtoBeforeValLoopHook')])
    assert ours.model.prototype_vecs.shape == (13, 8)
    torch.testing.assert_close(ours.model.prototype_vecs, theirs.model.prototype_vecs, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize('batched', [True, False])
def test_outside_images_follow_a_switched_pipeline(data, pool, tmp_path, batched):
    cfg = add_open_sampling(tiny_config(data, tmp_path, speed=dict(batched_input=batched)), pool)
    cfg.custom_hooks.append(switch(train_pipeline=SMALLER))
    runner = train(cfg)
    assert {batch['inputs'].shape[1:] for batch in runner.train_dataloader} == {(3, 5, 5)}
    assert len(open_draws(recorder(runner).steps[8:])) == 32


def test_a_switched_loss_gets_the_counts(cfg):
    cfg.custom_hooks.append(switch(loss=dict(type='LogitAdjustedLoss')))
    assert train(cfg).model.head.loss_module.prior.counts.tolist() == [6, 24, 2]
