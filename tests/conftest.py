import gc
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings
from mmengine.logging import MessageHub, MMLogger
from mmengine.registry import init_default_scope
from mmengine.visualization import Visualizer
from support import COUNTS, tiny_config, write_classes

settings.register_profile('quick', max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile('quick')


def pytest_collection_finish():
    gc.freeze()  # the host collects garbage for each data set that it builds, which would scan all that is imported


@pytest.fixture(autouse=True)
def fresh_host_state():
    # The host keeps these by a run's name and the second in which it began, so a later run could be handed them.
    for kind in (MMLogger, MessageHub, Visualizer):
        kind._instance_dict.clear()
    init_default_scope('mmpretrain')
    MessageHub.get_instance(os.urandom(4).hex())
    torch.manual_seed(0)


@pytest.fixture(scope='session', autouse=True)
def own_cache(tmp_path_factory):
    os.environ.setdefault('HF_HOME', str(Path.home() / '.cache' / 'huggingface'))
    os.environ['XDG_CACHE_HOME'] = str(tmp_path_factory.mktemp('cache'))


@pytest.fixture(scope='session')
def test_data():
    if 'MMLT_TEST_DATA' not in os.environ:
        pytest.skip("MMLT_TEST_DATA does not name the folder of real images and the authors' outputs")
    return Path(os.environ['MMLT_TEST_DATA'])


@pytest.fixture(scope='session')
def unpacked(test_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp('real')

    def unpack(name):
        if not (folder / name).exists():  # tar is four times as fast as tarfile
            subprocess.run(['tar', '-xzf', test_data / 'data' / f'{name}.tar.gz', '-C', folder], check=True)
        return folder / name

    return unpack


@pytest.fixture(scope='session')
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp('data') / 'my images'
    write_classes(folder / 'train', COUNTS)
    write_classes(folder / 'test', dict(blue=4, green=4, red=5), seed=1)
    return folder


@pytest.fixture(scope='session')
def pool(tmp_path_factory):
    """96 flat images, whose grey is their index."""
    path = tmp_path_factory.mktemp('pool') / 'pool.npy'
    np.save(path, np.arange(96, dtype=np.uint8)[:, None, None, None] * np.ones((8, 8, 3), np.uint8))
    return path


@pytest.fixture
def cfg(data, tmp_path):
    return tiny_config(data, tmp_path / 'run')


@pytest.fixture
def stock_cfg(data, tmp_path):
    return tiny_config(data, tmp_path / 'run', ours=False)
