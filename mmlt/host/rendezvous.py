"""mmengine cannot start a process group without a GPU, and takes every Slurm step for a whole job with all GPUs.

Can go when it picks gloo on a CPU, and takes the port, the master and the GPU from the step.
"""

import os
import subprocess
from datetime import timedelta

import torch.distributed

from ..errors import UsageError


def prepare_slurm_step() -> None:
    """Set the variables from which the host, or ``start_gloo``, then starts the group."""
    env = os.environ
    # Each step has its own port, below the range that the kernel hands out.
    job, step = int(env.get('SLURM_JOB_ID', 0)), int(env.get('SLURM_STEP_ID', 0))
    env.setdefault('MASTER_PORT', str(10000 + (job + 997 * step) % 20000))
    if 'MASTER_ADDR' not in env and (nodes := env.get('SLURM_STEP_NODELIST') or env.get('SLURM_NODELIST')):
        env['MASTER_ADDR'] = subprocess.check_output(['scontrol', 'show', 'hostnames', nodes], text=True).split()[0]
    # The host takes this for the GPU's number, but under --gpus-per-task each task sees only its own.
    if 'SLURM_LOCALID' in env and (gpus := torch.cuda.device_count()):
        env['SLURM_LOCALID'] = str(int(env['SLURM_LOCALID']) % gpus)


def start_gloo(launcher: str, dist_cfg: dict) -> None:
    env = os.environ
    names = {
        'slurm': ('SLURM_PROCID', 'SLURM_NTASKS'),
        'mpi': ('OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE'),
    }
    rank, world_size = names.get(launcher, ('RANK', 'WORLD_SIZE'))
    if rank not in env:
        raise UsageError(
            f'--launcher {launcher} found no {rank}. Start the job with tools/dist_train.sh or '
            'tools/slurm_train.sh, or leave --launcher out.'
        )
    if 'port' in dist_cfg:
        env['MASTER_PORT'] = str(dist_cfg['port'])
    torch.distributed.init_process_group(
        'gloo',
        rank=int(env[rank]),
        world_size=int(env[world_size]),
        timeout=timedelta(seconds=dist_cfg.get('timeout', 1800)),
    )
