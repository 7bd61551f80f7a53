import contextlib
import socket
import subprocess
import time

import psutil
import torch
from mmengine.config import Config
from support import REPO, on_ranks, weights


def test_two_jobs_at_once_and_one_ranks_failure(job, tmp_path):
    command = [REPO / 'tools' / 'dist_train.sh', job.config]
    breaks = ['--cfg-options', 'custom_hooks.1.fail_at=1', 'custom_hooks.1.fail_rank=1']
    with subprocess.Popen([*command, '1', '--work-dir', job.work_dir], env=job.env) as good:
        bad = subprocess.run(
            [*command, '2', '--work-dir', tmp_path / 'bad', *breaks], env=job.env, capture_output=True, timeout=300
        )
    assert good.returncode == 0
    assert bad.returncode != 0 and b'rank 1 broke' in bad.stderr
    test = [REPO / 'tools' / 'dist_test.sh', job.config, job.work_dir / 'epoch_2.pth', '1', *job.report]
    subprocess.run(test, env=job.env, check=True, timeout=300)
    assert job.top1() > 50


def kill(node):
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [node, *node.children(recursive=True)]:
            process.kill()


@contextlib.contextmanager
def two_nodes(job, *options):
    with socket.create_server(('127.0.0.1', 0)) as probe:
        env = dict(job.env, NNODES='2', PORT=str(probe.getsockname()[1]))
    command = [REPO / 'tools' / 'dist_train.sh', job.config, '1', '--work-dir', job.work_dir, *options]
    nodes = [psutil.Popen(command, env=dict(env, NODE_RANK=rank)) for rank in '01']
    try:
        yield nodes
    finally:
        for node in nodes:
            kill(node)


def test_a_job_on_two_nodes_loses_one_and_resumes(job):
    epochs, deadline = ('--cfg-options', 'train_cfg.max_epochs=12'), time.monotonic() + 300
    with two_nodes(job, *epochs) as (first, second):
        while not (job.work_dir / 'epoch_2.pth').exists():
            assert first.poll() is None and time.monotonic() < deadline
            time.sleep(0.01)
        kill(second)
        assert first.wait(120) != 0 and not (job.work_dir / 'epoch_12.pth').exists()
    with two_nodes(job, '--resume', *epochs) as nodes:
        assert [node.wait(300) for node in nodes] == [0, 0]
    assert any('resumed epoch' in log.read_text() for log in job.work_dir.glob('*/*.log'))
    unbroken = on_ranks(Config.fromfile(job.config), **{'train_cfg.max_epochs': 12})[0]['state']
    torch.testing.assert_close(weights(job.work_dir / 'epoch_12.pth'), unbroken, atol=0, rtol=0)
