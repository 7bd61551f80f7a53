import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch
from mmpretrain import ImageClassificationInferencer, get_model
from support import build, train

from mmlt.errors import UsageError

pytestmark = pytest.mark.core
LOADERS = {
    'test': lambda cfg, path: build(cfg, load_from=path).test(),
    'resume': lambda cfg, path: train(cfg, load_from=path, resume=True, train_cfg=dict(max_epochs=3)),
    'load_from': lambda cfg, path: train(cfg, load_from=path),
    'get_model': get_model,
    'inferencer': ImageClassificationInferencer,
}


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


class ReachesGlobals:
    def __reduce__(self):
        return getattr, (torch.Tensor, '__reduce_ex__')


@pytest.mark.parametrize('numpy_module', [b'numpy._core', b'numpy.core'])
def test_earlier_mmengine_checkpoints_load_everywhere(stock_cfg, tmp_path, numpy_module):
    head = train(stock_cfg, custom_hooks=[]).model.head.fc.weight.cpu()
    path = str(tmp_path / 'earlier.pth')
    with zipfile.ZipFile(f'{stock_cfg.work_dir}/epoch_2.pth') as source, zipfile.ZipFile(path, 'w') as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'numpy._core', numpy_module))
    loaded = {name: load(stock_cfg, path) for name, load in LOADERS.items()}
    assert torch.equal(loaded['get_model'].head.fc.weight, head)
    assert len(loaded['resume'].message_hub.get_scalar('train/loss').data[0]) == 12


@pytest.mark.parametrize('loader', LOADERS)
def test_a_checkpoint_cannot_run_code(stock_cfg, tmp_path, loader):
    for payload in (MakesFolder(tmp_path / 'ran'), ReachesGlobals()):
        torch.save({'state_dict': {}, 'meta': payload}, tmp_path / 'bad.pth')
        with pytest.raises(UsageError, match='could run code'):
            LOADERS[loader](stock_cfg, str(tmp_path / 'bad.pth'))
    assert not (tmp_path / 'ran').exists()


def test_resume_does_not_execute_the_stored_config(stock_cfg, tmp_path):
    train(stock_cfg)
    checkpoint = torch.load(f'{stock_cfg.work_dir}/epoch_2.pth')
    checkpoint['meta']['config'] = f'x = __import__("os").mkdir({str(tmp_path / "ran")!r})'
    torch.save(checkpoint, tmp_path / 'bad.pth')
    resumed = LOADERS['resume'](stock_cfg, str(tmp_path / 'bad.pth'))
    assert not (tmp_path / 'ran').exists()
    assert len(resumed.message_hub.get_scalar('train/loss').data[0]) == 12


def test_a_bare_torch_load_reads_ours(cfg):
    cfg.default_hooks.checkpoint.update(interval=1, save_best='lt/top1')
    cfg.param_scheduler = [dict(type='MultiStepLR', milestones=[1])]
    cfg.custom_hooks.append(dict(type='EMAHook'))
    train(cfg)
    paths = list(map(str, Path(cfg.work_dir).glob('*.pth')))
    assert len(paths) == 3
    subprocess.run([sys.executable, '-c', 'import sys, torch; [*map(torch.load, sys.argv[1:])]', *paths], check=True)


@pytest.mark.parametrize('content', [b'', b'PK\x03\x04 cut off', b'<html>not found</html>'])
def test_a_broken_file_gets_a_clear_error(stock_cfg, tmp_path, content):
    (tmp_path / 'broken.pth').write_bytes(content)
    with pytest.raises(UsageError, match=r'broken\.pth cannot be read as a checkpoint'):
        get_model(stock_cfg, str(tmp_path / 'broken.pth'))
