import subprocess

from support import REPO


def test_two_jobs_at_once_and_one_ranks_failure(job, tmp_path):
    command = [REPO / 'tools' / 'dist_train.sh', job.config, '2', '--work-dir']
    breaks = ['--cfg-options', 'custom_hooks.1.fail_at=1', 'custom_hooks.1.fail_rank=1']
    with subprocess.Popen([*command, job.work_dir], env=job.env) as good:
        bad = subprocess.run([*command, tmp_path / 'bad', *breaks], env=job.env, capture_output=True, timeout=300)
    assert good.returncode == 0
    assert bad.returncode != 0 and b'rank 1 broke' in bad.stderr
    test = [REPO / 'tools' / 'dist_test.sh', job.config, job.work_dir / 'epoch_2.pth', '2', *job.report]
    subprocess.run(test, env=job.env, check=True, timeout=300)
    assert job.top1() > 50
