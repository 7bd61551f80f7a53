"""mmpretrain's own tools, on the shipped configs."""

import pytest
from mmengine.config import Config
from support import train, write_image

import mmlt
from mmlt.commands.host_tools import host_script
from mmlt.commands.overrides import use_data, use_open_set
from mmlt_cli import main


def run(tool, *arguments):
    with host_script(tool, list(map(str, arguments))) as script:
        script['main']()


@pytest.mark.parametrize('name', ['tde_r32_cifar10-lt', 'open-sampling_r50_imagenet-lt', 'finetune'])
def test_vis_scheduler(name, tmp_path, monkeypatch):
    curves = []
    monkeypatch.setattr('matplotlib.axes.Axes.plot', lambda self, rates, **style: curves.append(rates))
    options = ('--cfg-options', f'work_dir={tmp_path}', 'train_cfg.max_epochs=2', 'train_dataloader.batch_size=1')
    if name == 'finetune':  # its work folder's config has a recipe
        options += ('optim_wrapper.optimizer.type=SGD', 'optim_wrapper.optimizer.lr=0.1')
    run('visualization/vis_scheduler', mmlt.config_path(name), '--dataset-size', 10, '--not-show', *options)
    assert len(curves[0]) == 20 and curves[0][-1] < max(curves[0])


@pytest.mark.parametrize('name', ['quickstart', 'open-sampling_r32_cifar10-lt'])
def test_browse_dataset(name, data, pool, tmp_path):
    cfg = Config.fromfile(mmlt.config_path(name))
    if 'open' in name:
        use_data(cfg, dict(data_root=str(data)))
        use_open_set(cfg, str(pool))
    cfg.dump(tmp_path / 'config.py')
    shown = ('--show-number', 2, '--mode', 'original', '--not-show', '--output-dir', tmp_path / 'shown')
    run('visualization/browse_dataset', tmp_path / 'config.py', *shown)
    assert len(list((tmp_path / 'shown').iterdir())) == 2


def test_verify_dataset(tmp_path):
    write_image(tmp_path / 'good.jpg', [[1]])
    (tmp_path / 'bad.jpg').write_text('not an image')
    (tmp_path / 'ImageNet_LT_train.txt').write_text('good.jpg 0\nbad.jpg 1\n')
    options = ('--out-path', tmp_path / 'broken', '--cfg-options', f'train_dataloader.dataset.data_root={tmp_path}')
    run('misc/verify_dataset', mmlt.config_path('tde_r50_imagenet-lt'), *options)
    assert (tmp_path / 'broken').read_text() == f'{tmp_path}/bad.jpg\n'


def test_eval_metric(cfg, tmp_path, monkeypatch):
    runner, printed = train(cfg), []
    main(['test', cfg.work_dir, '--out', str(tmp_path / 'predictions.pkl')])
    monkeypatch.setattr('rich.print', printed.append)
    metric = ('type=mmlt.evaluation.LongTailMetric', 'class_counts=[6,24,2]')
    run('analysis_tools/eval_metric', tmp_path / 'predictions.pkl', '--metric', *metric)
    assert printed[0] == pytest.approx(runner.test())
