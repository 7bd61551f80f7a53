import shutil

import pytest
from support import changed, tiny_config

from mmlt_cli import main


@pytest.fixture
def project(data, tmp_path, monkeypatch):
    """The current folder, with the images in `photos`. It gives a function that runs `mmlt train tiny.py`."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(data, 'photos')
    base = tiny_config('photos', '', **{'default_hooks.checkpoint.interval': 1})
    base.pop('work_dir')

    def train(*arguments, name='tiny', stock=False, **settings):
        cfg = changed(base, **settings)
        if stock:
            cfg.pop('runner_type')
        cfg.dump(f'{name}.py')
        main(['train', f'{name}.py', *map(str, arguments)])
        return tmp_path / 'work_dirs' / name

    return train
