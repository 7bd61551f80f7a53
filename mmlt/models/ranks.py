"""Statistics of the global batch."""

from mmengine.dist import all_reduce, get_world_size
from torch import Tensor


def mean_over_ranks(value: Tensor) -> Tensor:
    """Average ``value`` over the ranks.

    DDP averages gradients, so a rank's loss sum over this mean denominator gives the global batch's gradient.
    """
    world_size = get_world_size()
    if world_size == 1:
        return value
    total = value.detach().clone()
    all_reduce(total)
    return total / world_size
