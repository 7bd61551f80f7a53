"""Statistics of the global batch."""

from collections.abc import Callable

import torch.distributed
from mmengine.dist import get_comm_device, get_world_size
from torch import Tensor


def start_mean_over_ranks(value: Tensor) -> Callable[[], Tensor]:
    """Begin to average ``value`` over the ranks, and give the function that waits for the result."""
    world_size = get_world_size()
    if world_size == 1:
        return lambda: value
    total = value.detach().to(get_comm_device(), copy=True)
    work = torch.distributed.all_reduce(total, async_op=True)

    def result() -> Tensor:
        work.wait()
        return total.to(value.device) / world_size

    return result


def mean_over_ranks(value: Tensor) -> Tensor:
    """DDP averages gradients, so a rank's loss sum over this mean denominator gives the global batch's gradient."""
    return start_mean_over_ranks(value)()
