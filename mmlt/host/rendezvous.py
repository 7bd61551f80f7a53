"""mmengine cannot start a process group without a GPU, and gives every Slurm job port 29500.

Can go when it picks gloo on a CPU and a port for each job.
"""

import os
import subprocess
from datetime import timedelta

import torch.distributed

from ..errors import UsageError


def choose_slurm_port() -> None:
    """Give each job step its own port, below the range that the kernel hands out."""
    job, step = int(os.environ.get('SLURM_JOB_ID', 0)), int(os.environ.get('SLURM_STEP_ID', 0))
    os.environ.setdefault('MASTER_PORT', str(10000 + (job + 997 * step) % 20000))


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
    if launcher == 'slurm' and 'MASTER_ADDR' not in env:
        nodes = env.get('SLURM_STEP_NODELIST') or env['SLURM_NODELIST']
        hosts = subprocess.check_output(['scontrol', 'show', 'hostnames', nodes], text=True)
        env['MASTER_ADDR'] = hosts.split()[0]
    torch.distributed.init_process_group(
        'gloo',
        rank=int(env[rank]),
        world_size=int(env[world_size]),
        timeout=timedelta(seconds=dist_cfg.get('timeout', 1800)),
    )
