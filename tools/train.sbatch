#!/usr/bin/env bash
# Train on several nodes, and carry on after pre-emption or the time limit:
#
#   sbatch tools/train.sbatch CONFIG WORK_DIR [options of mmlt train]
#
# Options given to sbatch override those below. For CPUs, add --gres=none.
#SBATCH --job-name=mmlt
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=5
#SBATCH --time=12:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

srun --kill-on-bad-exit=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    "${PYTHON:-python}" -u -m mmlt_cli train "$1" --work-dir "$2" "${@:3}" --launcher slurm
