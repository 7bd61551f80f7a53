"""The adapters of LIFT+ (after Shi et al., arXiv:2309.10019)."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from ..ranks import mean_over_ranks


class Adapter(nn.Module):
    """Adds ``s · (W_up ReLU(W_down LN(x) + b) + b')`` beside a transformer block's MLP. It starts at zero.

    It listens to the block through torch's hooks, so the network keeps its own code and the names of its weights.
    """

    #: Scales the output down to the tokens of the first batch. DINOv2's are a thirtieth of the size that LIFT+'s
    #: learning rate suits, and its first steps would drown them.
    unit: Tensor

    def __init__(self, block: nn.Module, width: int) -> None:
        super().__init__()
        mlp_norm = block.get_submodule('norm2')
        channels = len(mlp_norm.get_parameter('weight'))
        self.norm, self.down, self.up = nn.LayerNorm(channels), nn.Linear(channels, width), nn.Linear(width, channels)
        self.scale = nn.Parameter(torch.ones(()))
        nn.init.kaiming_normal_(self.down.weight, a=math.sqrt(5))
        for parameter in (self.down.bias, self.up.weight, self.up.bias):
            nn.init.zeros_(parameter)
        self.register_buffer('unit', torch.ones(()))
        self._has_begun = False
        self._mlp_input: list[Tensor] = []
        mlp_norm.register_forward_pre_hook(self._note_input)
        block.register_forward_hook(self._add_output)

    def forward(self, tokens: Tensor) -> Tensor:
        if not self._has_begun and torch.is_grad_enabled():
            self._has_begun = True
            if not self.up.weight.any():
                log_sizes = tokens.detach().float().std(-1).clamp_min(1e-3).log()
                self.unit.copy_(mean_over_ranks(log_sizes.mean()).exp().clamp_max(1))
        return self.unit * self.scale * self.up(self.down(self.norm(tokens)).relu())

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        if f'{prefix}scale' in state_dict:  # checkpoints that have no unit were trained at 1
            state_dict.setdefault(f'{prefix}unit', torch.ones(()))
        super()._load_from_state_dict(state_dict, prefix, *args)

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
