"""The adapters of LIFT+ (after Shi et al., arXiv:2309.10019)."""

import math

import torch
from torch import Tensor, nn


class Adapter(nn.Module):
    """Adds ``s · (W_up ReLU(W_down LN(x) + b) + b')`` beside a transformer block's MLP. It starts at zero.

    It listens to the block through torch's hooks, so the network keeps its own code and the names of its weights.
    """

    def __init__(self, block: nn.Module, width: int) -> None:
        super().__init__()
        mlp_norm = block.get_submodule('norm2')
        channels = len(mlp_norm.get_parameter('weight'))
        self.norm, self.down, self.up = nn.LayerNorm(channels), nn.Linear(channels, width), nn.Linear(width, channels)
        self.scale = nn.Parameter(torch.ones(()))
        nn.init.kaiming_normal_(self.down.weight, a=math.sqrt(5))
        for parameter in (self.down.bias, self.up.weight, self.up.bias):
            nn.init.zeros_(parameter)
        self._mlp_input: list[Tensor] = []
        mlp_norm.register_forward_pre_hook(self._note_input)
        block.register_forward_hook(self._add_output)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.scale * self.up(self.down(self.norm(tokens)).relu())

    def _note_input(self, norm: nn.Module, args: tuple) -> None:
        self._mlp_input.append(args[0])

    def _add_output(self, block: nn.Module, args: tuple, output: Tensor) -> Tensor:
        return output + self(self._mlp_input.pop()).reshape_as(output)


def attach_adapters(network: nn.Module, num_classes: int) -> nn.ModuleList:
    """One for each of ``L`` transformer blocks, of width ``2^max(0, ⌊log₂(C / 2L)⌋)``."""
    blocks = [module for module in network.modules() if {'norm2', 'mlp'} <= dict(module.named_children()).keys()]
    return nn.ModuleList(
        Adapter(block, 2 ** max(0, math.floor(math.log2(num_classes / (2 * len(blocks)))))) for block in blocks
    )
