"""The CIFAR ResNet of He et al. (2016), as long-tail papers use it."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...errors import UsageError
from .conv_bn import conv_bn


def _conv3x3(in_channels: int, out_channels: int, stride: int = 1) -> nn.Conv2d:
    conv = nn.Conv2d(in_channels, out_channels, 3, stride, padding=1, bias=False)
    nn.init.kaiming_normal_(conv.weight)
    return conv


class _Block(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.padding = (out_channels - in_channels) // 2
        self.conv1 = _conv3x3(in_channels, out_channels, stride=2 if self.padding else 1)
        self.bn1 = nn.BatchNorm2d(out_channels)
        self.conv2 = _conv3x3(out_channels, out_channels)
        self.bn2 = nn.BatchNorm2d(out_channels)

    def forward(self, x: Tensor) -> Tensor:
        out = conv_bn(self.conv2, self.bn2, conv_bn(self.conv1, self.bn1, x).relu_())
        if self.padding:
            # A slice would give the same values, but a gradient that is not channels-last, which slows a whole stage.
            x = F.pad(F.avg_pool2d(x, 1, stride=2).movedim(1, 3), (self.padding, self.padding)).movedim(3, 1)
        return out.add_(x).relu_()


class _Twins(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.left = _Block(channels, channels)
        self.right = _Block(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.left(x), self.right(x)], dim=1)


@MODELS.register_module()
class ResNet32(BaseModule):
    """Three stages, with shortcuts that subsample and pad with zeros.

    Args:
        double_last_block: run two copies of the last block and concatenate them into 128 channels,
            as the TDE authors do.
        blocks_per_stage: 5 gives ResNet-32, and 1 the ResNet-8 of the demo.
        widths: the channels of each stage.
    """

    def __init__(
        self,
        double_last_block: bool = False,
        blocks_per_stage: int = 5,
        widths: Sequence[int] = (16, 32, 64),
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        if len(widths) != 3 or not widths[0] < widths[1] < widths[2] or any(width % 2 for width in widths):
            raise UsageError(f"ResNet32's widths must be three even numbers that rise, not {widths}")
        first, second, third = widths
        self.conv1 = _conv3x3(3, first)
        self.bn1 = nn.BatchNorm2d(first)

        def stage(in_channels: int, channels: int) -> nn.Sequential:
            inputs = [in_channels] + [channels] * (blocks_per_stage - 1)
            return nn.Sequential(*(_Block(width, channels) for width in inputs))

        self.layer1, self.layer2, self.layer3 = stage(first, first), stage(first, second), stage(second, third)
        if double_last_block:
            self.layer3 = self.layer3[: max(blocks_per_stage - 1, 1)].append(_Twins(third))

    def forward(self, x: Tensor) -> tuple[Tensor]:
        x = conv_bn(self.conv1, self.bn1, x).relu_()
        return (self.layer3(self.layer2(self.layer1(x))),)
