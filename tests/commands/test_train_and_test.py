import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import mmpretrain
import pytest
from mmengine.config import Config
from mmpretrain import ImageClassificationInferencer
from support import REPO, scores, write_classes

from mmlt.commands.host_tools import host_script
from mmlt.commands.overrides import use_data
from mmlt_cli import COMMANDS, main

HOST = Path(mmpretrain.__file__).parent / '.mim'


@pytest.mark.core
def test_train_resume_test_and_predict_on_a_users_folder(data, tmp_path):
    run = tmp_path / 'my run'
    command = ['train', 'quickstart', '--data', str(data), '--work-dir', str(run), '--amp']
    options = ['--cfg-options', 'train_dataloader.batch_size=8', '--cfg-options']
    main([*command, *options, 'train_cfg.max_epochs=1'])
    main([*command, '--resume', *options, 'train_cfg.max_epochs=12'])
    [config], checkpoint = run.glob('*.py'), run / 'epoch_12.pth'
    record = config.read_text()
    assert config.name == 'quickstart.py' and 'batch_size=8' in record

    write_classes(tmp_path / 'only red' / 'test', dict(red=3))
    assert scores(config, checkpoint, run, '--data', str(tmp_path / 'only red'))['lt/top1'] == 100
    assert scores(config, checkpoint, run, '--tta')['lt/top1'] == 100
    assert 'ood/energy_auroc' in scores(config, checkpoint, run, '--ood', str(data / 'train'))
    main(['test', str(config), str(checkpoint), '--show-dir', str(tmp_path / 'shown'), '--interval', '7'])
    assert len(list((tmp_path / 'shown').iterdir())) == 2
    assert config.read_text() == record

    images = [str(data / 'test' / name / '0.png') for name in ('red', 'blue')]
    predictions = ImageClassificationInferencer(str(config), str(checkpoint))(images)
    assert [prediction['pred_class'] for prediction in predictions] == ['red', 'blue']

    main([*command[:-2], str(tmp_path / 'next'), '--cfg-options', f'load_from={checkpoint}', 'train_cfg.max_epochs=1'])
    assert Config.fromfile(tmp_path / 'next' / 'quickstart.py').load_from == str(checkpoint)


TDE = """
custom_hooks = [*_base_.get('custom_hooks', []), dict(type='LongTailHook')]
model = dict(head=dict(_delete_=True, type='TDEHead', num_classes=3, in_channels=_base_.model.head.in_channels))
"""
OPEN_SAMPLING = """
custom_hooks = [*_base_.get('custom_hooks', []), dict(type='ComplementaryLabelHook')]
_base_.train_dataloader.dataset = dict(
    type='OpenSamplingDataset', dataset=_base_.train_dataloader.dataset, open_set='pool.npy', ratio=1.0)
_base_.model.head.loss = dict(type='OpenSamplingLoss', eta=0.5, loss=_base_.model.head.get('loss'))
"""


@pytest.mark.core
@pytest.mark.parametrize(
    ('lines', 'logged'), [(TDE, 'TDE alpha = '), (OPEN_SAMPLING, 'loss_open: ')], ids=['tde', 'os']
)
@pytest.mark.parametrize(
    'stock', ['resnet/resnet18_8xb16_cifar10.py', 'vision_transformer/vit-base-p16_32xb128-mae_in1k.py']
)
def test_the_hosts_configs_take_each_method_under_the_hosts_script(
    stock, lines, logged, data, pool, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(pool, 'pool.npy')
    cfg = Config.fromfile(HOST / 'configs' / stock)
    use_data(cfg, dict(data_root=str(data)))
    if 'vit' in stock:
        cfg.model.backbone.arch = dict(embed_dims=16, num_layers=12, num_heads=2, feedforward_channels=16)
        cfg.model.head.in_channels = 16
        cfg.param_scheduler = None
    cfg.train_cfg.max_epochs = 1
    for loader in (cfg.train_dataloader, cfg.val_dataloader):
        loader.update(batch_size=16, num_workers=0, persistent_workers=False)
    cfg.dump('my_config.py')
    Path('method.py').write_text(f"_base_ = 'my_config.py'\ncustom_imports = dict(imports=['mmlt'])\n{lines}")
    with host_script('train', ['method.py', '--work-dir', 'run']) as host:
        host['main']()
    log = next(Path('run').glob('*/*.log')).read_text()
    assert logged in log and 'accuracy/top1' in log


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['train', 'tde_r32_cifar10'], 'Try one of: tde_r32_cifar10-lt'),
        (['train', 'quickstart', '--data', 'absent'], 'no data at .*absent'),
        (['train', 'headless.py', '--open-set', '.'], 'needs a config with model.head'),
        (['train', 'tde_r50_imagenet-lt'], 'Download ImageNet_LT_train.txt'),
        (['train', 'quickstart', '--cfg-options', 'model.head.type=TDE'], 'TDE is not in the'),
        (['test', 'quickstart', 'absent.pth'], 'no checkpoint at absent.pth'),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path('headless.py').write_text("model = dict(type='TimmClassifier')")
    with pytest.raises(SystemExit, match=rf'\Ammlt: error: [^\n]*{message}[^\n]*\Z'):
        main(arguments)


@pytest.mark.core
@pytest.mark.parametrize('script', ['train', 'test'])
def test_all_the_hosts_flags_are_taken(script, capsys):
    with pytest.raises(SystemExit):
        main([script, '--help'])
    flags = set(re.findall(r"'(--[a-z-]+)'", (HOST / 'tools' / f'{script}.py').read_text())) - {'--local-rank'}
    assert len(flags) > 5 and flags <= set(re.findall(r'--[a-z-]+', capsys.readouterr().out))


def without_host(*arguments):
    return subprocess.run([sys.executable, '-S', '-E', '-m', 'mmlt_cli', *arguments], cwd=REPO, capture_output=True)


@pytest.mark.parametrize('command', COMMANDS)
def test_help_imports_no_host(command):
    assert without_host(command, '--help').stdout.startswith(f'usage: mmlt {command}'.encode())


def test_without_a_host_the_error_gives_the_command():
    assert b'pip install ".[host]"' in without_host('demo').stderr


def test_the_wheel_works_without_a_checkout(tmp_path):
    ignored = shutil.ignore_patterns('.*', 'work_dirs', 'data', 'build', '*.egg-info', '__pycache__')
    source = tmp_path / 'source'
    shutil.copytree(REPO, source, ignore=lambda folder, names: ignored(folder, names) if folder == str(REPO) else ())
    build = 'from setuptools import build_meta; build_meta.build_wheel("..")'
    subprocess.run([sys.executable, '-c', build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob('*.whl'))) as wheel:
        wheel.extractall(tmp_path / 'site')
    metadata = next((tmp_path / 'site').glob('*/METADATA')).read_text()
    assert not re.search(r'^Requires-Dist: (onedl-)?mm[^;\n]*$', metadata, re.MULTILINE)
    (tmp_path / 'mine.py').write_text("_base_ = [__import__('mmlt').config_path('quickstart.py')]\n")
    code = 'import mmengine, mmlt; print(mmlt.__file__, mmengine.Config.fromfile("mine.py").model.head.type)'
    env = dict(os.environ, PYTHONPATH=str(tmp_path / 'site'))
    output = subprocess.check_output([sys.executable, '-c', code], cwd=tmp_path, env=env, text=True)
    assert output.split()[-2:] == [str(tmp_path / 'site' / 'mmlt' / '__init__.py'), 'TDEHead']
