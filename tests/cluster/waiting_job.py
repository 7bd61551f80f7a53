"""A job that only waits for signals as a run does, and so starts in a third of the time."""

import os
import runpy
import sys
import time
from pathlib import Path

if __name__ == '__main__':
    preemption = runpy.run_path(str(Path(__file__).parents[2] / 'mmlt' / 'engine' / 'preemption.py'))
    with preemption['Preemption']().watching():
        Path(sys.argv[1], os.environ['SLURM_JOB_ID']).touch()
        time.sleep(300)
