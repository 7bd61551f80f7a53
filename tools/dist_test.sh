#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/launch.sh"
(($# >= 3)) || { echo "usage: $0 CONFIG CHECKPOINT GPUS [options of test.py]" >&2; exit 2; }
with_torchrun "$3" test.py "$1" "$2" "${@:4}"
