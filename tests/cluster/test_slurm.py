"""A real one-node Slurm on loopback, driven through the shipped scripts."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import torch
from mmengine.dist import init_dist
from support import REPO

from mmlt.host.rendezvous import prepare_slurm_step

CONF = """ClusterName=ci
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={state}/munge.sock,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
GresTypes=gpu
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
KillWait=5
StateSaveLocation={state}/ctld
SlurmdSpoolDir={state}/d
SlurmctldPidFile={state}/slurmctld.pid
SlurmdPidFile={state}/slurmd.pid
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=3
PartitionName=debug Nodes=ALL Default=YES State=UP GraceTime=120
PartitionName=urgent Nodes=ALL PriorityTier=2 State=UP
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
"""


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, 'timed out'
        time.sleep(0.25)


@pytest.fixture
def slurm(job):
    """Runs a command against a Slurm of our own, and gives its output."""
    if not os.environ.get('MMLT_TEST_SLURM'):
        pytest.skip('set MMLT_TEST_SLURM=1, as root, with slurmctld, slurmd, slurm-client and munge installed')
    state = Path(tempfile.mkdtemp(dir='/tmp'))
    state.chmod(0o755)  # munge insists
    with socket.create_server(('127.0.0.1', 0)) as one, socket.create_server(('127.0.0.1', 0)) as other:
        ports = one.getsockname()[1], other.getsockname()[1]
    (state / 'slurm.conf').write_text(CONF.format(host=socket.gethostname().split('.')[0], state=state, ports=ports))
    env = dict(job.env, SLURM_CONF=str(state / 'slurm.conf'), GPUS='2', CPUS_PER_TASK='1')
    env['PATH'] += ':/usr/sbin'

    def run(*command, check=True):
        return subprocess.run(command, env=env, check=check, stdout=subprocess.PIPE, text=True, timeout=300).stdout

    run('mungekey', '-c', '-k', state / 'munge.key')
    files = [f'--{kind}-file={state}/munge.{kind}' for kind in ('key', 'pid', 'seed')]
    daemons = [subprocess.Popen(['munged', '-F', f'--socket={state}/munge.sock', *files], env=env)]
    try:
        wait_for((state / 'munge.sock').exists)
        daemons += [subprocess.Popen([name, '-D'], env=env) for name in ('slurmctld', 'slurmd')]
        wait_for(lambda: 'idle' in run('sinfo', '-h', check=False), 60)
        yield run
    finally:
        if len(daemons) == 3:
            run('scancel', '--user=root', check=False)
        for daemon in reversed(daemons):
            daemon.terminate()
            daemon.wait()
        shutil.rmtree(state, ignore_errors=True)


def test_train_requeue_resume_and_test(job, slurm, tmp_path):
    tools, output = REPO / 'tools', tmp_path / 'job.out'
    epochs = ('--cfg-options', 'train_cfg.max_epochs=40')
    resources = ('--nodes=1', '--ntasks-per-node=2', '--cpus-per-task=1', '--gres=none', f'--output={output}')
    submit = ('sbatch', '--parsable', *resources, tools / 'train.sbatch', job.config, job.work_dir, *epochs)
    job_id = slurm(*submit).strip()
    wait_for((job.work_dir / 'epoch_2.pth').exists)
    slurm('scancel', '--signal=USR1', job_id)
    wait_for(lambda: 'PENDING' in slurm('squeue', '-h', '-o%T'))
    assert not (job.work_dir / 'epoch_40.pth').exists()
    time.sleep(2)  # slurmd refuses a launch in the second in which it revoked the job's credential
    slurm('scontrol', 'update', f'JobId={job_id}', 'StartTime=now')  # Slurm would hold it back for a while
    wait_for(lambda: not slurm('squeue', '-h'))
    assert 'Stopping on SIGUSR1' in output.read_text() and 'resumed epoch' in output.read_text()

    unbroken = tmp_path / 'unbroken run'
    slurm(tools / 'slurm_train.sh', 'debug', 'train', job.config, unbroken, *epochs)
    final = [torch.load(folder / 'epoch_40.pth')['state_dict'] for folder in (job.work_dir, unbroken)]
    torch.testing.assert_close(*final, atol=0, rtol=0)

    slurm(tools / 'slurm_test.sh', 'debug', 'test', job.config, job.work_dir / 'epoch_40.pth', *job.report)
    assert job.top1() == 100


def test_only_the_task_that_is_warned_or_pre_empted_is_requeued(slurm, tmp_path):
    def states():
        return dict(line.split() for line in slurm('squeue', '-hr', '--partition=debug', '-o%K %T').splitlines())

    command = shlex.join(['srun', sys.executable, str(REPO / 'tests/cluster/waiting_job.py'), str(tmp_path)])
    array = slurm('sbatch', '--parsable', '--array=0-2', '--requeue', '--output=/dev/null', '--wrap', command).strip()
    wait_for(lambda: len(list(tmp_path.glob('[0-9]*'))) == 3, 60)
    slurm('scancel', '--signal=TERM', f'{array}_1')
    wait_for(lambda: '1' not in states(), 30)
    slurm('scancel', '--signal=USR1', f'{array}_2')  # the last task has the array's own id
    wait_for(lambda: states().get('2') == 'PENDING', 30)
    assert states()['0'] == 'RUNNING'
    slurm('sbatch', '--partition=urgent', '--ntasks=3', '--output=/dev/null', '--wrap', 'true')
    wait_for(lambda: states().get('0') in (None, 'PENDING'), 60)
    assert states() == {'0': 'PENDING', '2': 'PENDING'}


@pytest.mark.parametrize(('gpus', 'device'), [(1, 0), (4, 3)])
def test_a_gpu_rank_takes_its_master_and_device_from_its_step(tmp_path, monkeypatch, gpus, device):
    """The host's own start-up, with only the GPUs and the meeting faked."""
    if not shutil.which('scontrol'):
        pytest.skip('needs slurm-client')
    (tmp_path / 'slurm.conf').write_text(CONF.format(host='localhost', state=tmp_path, ports=(1, 2)))  # never contacted
    step = dict(NODELIST='node[1-4]', STEP_NODELIST='node[3-4]', PROCID='7', LOCALID='3', NTASKS='8')
    for name in ('MASTER_ADDR', 'MASTER_PORT', 'RANK', 'LOCAL_RANK', 'WORLD_SIZE'):
        monkeypatch.setenv(name, '')  # so that it is put back
        monkeypatch.delenv(name)
    for name, value in {**step, 'CONF': str(tmp_path / 'slurm.conf')}.items():
        monkeypatch.setenv(f'SLURM_{name}', value)
    chosen = []
    monkeypatch.setattr(torch.cuda, 'device_count', lambda: gpus)
    monkeypatch.setattr(torch.cuda, 'set_device', chosen.append)
    monkeypatch.setattr(torch.distributed, 'init_process_group', lambda **settings: None)
    monkeypatch.setattr(torch.multiprocessing, 'set_start_method', lambda method: None)
    prepare_slurm_step()
    init_dist('slurm')
    assert (os.environ['MASTER_ADDR'], os.environ['LOCAL_RANK'], chosen) == ('node3', str(device), [device])
