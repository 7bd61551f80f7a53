#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/launch.sh"
(($# >= 4)) || { echo "usage: $0 PARTITION JOB_NAME CONFIG WORK_DIR [options of train.py]" >&2; exit 2; }
with_srun "$1" "$2" train.py "$3" --work-dir "$4" "${@:5}"
