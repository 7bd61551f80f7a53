# What the launch scripts share. Source it.

TOOLS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
PYTHON=${PYTHON:-python}

# with_torchrun PROCESSES SCRIPT ARGUMENT...
with_torchrun() {
    local processes=$1 script=$2 address=${MASTER_ADDR:-127.0.0.1} meeting
    shift 2
    if [[ ${NNODES:-1} == 1 && -z ${PORT:-} ]]; then
        # Port 0 is any free one, so two jobs on one node never collide.
        meeting=(--rdzv-backend=c10d --rdzv-endpoint="$address:0" --local-addr="$address" --rdzv-conf=is_host=1)
    else
        meeting=(--node-rank="${NODE_RANK:-0}" --master-addr="$address" --master-port="${PORT:-29500}")
    fi
    exec "$PYTHON" -m torch.distributed.run --nnodes="${NNODES:-1}" --nproc-per-node="$processes" \
        "${meeting[@]}" -- "$TOOLS/$script" "$@" --launcher pytorch
}

# with_srun PARTITION JOB_NAME SCRIPT ARGUMENT...
with_srun() {
    local partition=$1 name=$2 script=$3 tasks=${GPUS:-8} per_node=${GPUS_PER_NODE:-8} options=()
    shift 3
    ((per_node <= tasks)) || per_node=$tasks
    read -ra options <<<"${SRUN_ARGS:-}"
    # On a partition without GPUs, GPUS counts CPU tasks.
    if [[ $(sinfo --noheader --partition="$partition" --format=%G) == *gpu* ]]; then
        options=(--gres="gpu:$per_node" ${options[@]+"${options[@]}"})
    fi
    [[ -z ${PORT:-} ]] || export MASTER_PORT=$PORT
    exec srun --partition="$partition" --job-name="$name" --ntasks="$tasks" --ntasks-per-node="$per_node" \
        --cpus-per-task="${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 ${options[@]+"${options[@]}"} \
        "$PYTHON" -u "$TOOLS/$script" "$@" --launcher slurm
}
