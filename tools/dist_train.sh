#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/launch.sh"
(($# >= 2)) || { echo "usage: $0 CONFIG GPUS [options of train.py]" >&2; exit 2; }
with_torchrun "$2" train.py "$1" "${@:3}"
