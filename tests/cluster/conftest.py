import json
import os
import sys

import pytest
from support import REPO


@pytest.fixture
def job(cfg, tmp_path):
    """A config file and a work folder, both with spaces, and the environment of a launch script."""

    class Job:
        config, work_dir, scores = tmp_path / 'my config.py', tmp_path / 'my run', tmp_path / 'my scores.json'
        paths = os.pathsep.join(filter(None, [str(REPO / 'tests'), os.environ.get('PYTHONPATH')]))
        env = dict(os.environ, PYTHON=sys.executable, PYTHONPATH=paths, OMP_NUM_THREADS='1', CUDA_VISIBLE_DEVICES='')
        env.update(MASTER_ADDR='127.0.0.1', GLOO_SOCKET_IFNAME='lo')
        report = ('--work-dir', work_dir, '--out', scores, '--out-item', 'metrics')

        def top1(self):
            return json.loads(self.scores.read_text())['lt/top1']

    cfg.merge_from_dict({'model.head.type': 'TDEHead', 'default_hooks.checkpoint.interval': 1})
    cfg.optim_wrapper.optimizer.lr = 0.01
    cfg.dump(Job.config)
    return Job()
