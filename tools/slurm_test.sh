#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/launch.sh"
(($# >= 4)) || { echo "usage: $0 PARTITION JOB_NAME CONFIG CHECKPOINT [options of test.py]" >&2; exit 2; }
with_srun "$1" "$2" test.py "$3" "$4" "${@:5}"
