"""The experts of MDCS (Zhao et al., ICCV 2023, arXiv:2308.09922): a backbone that branches, and its head."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.model import BaseModule, ModuleList
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ..errors import UsageError
from ..prior import Prior, log_offsets
from ..protocols import LinearMap, PriorUser
from .heads.normalised import NormalisedHead, normalise, pooled
from .losses.base import PerClass


class _Branches(BaseModule):
    """Stands in for one layer. The experts' images lie one after another along the batch."""

    def __init__(self, layers: list[nn.Module], is_first: bool) -> None:
        super().__init__()
        self.experts, self._is_first = ModuleList(layers), is_first

    def forward(self, x: Tensor, *more: Any) -> Tensor:
        parts = [x] * len(self.experts) if self._is_first else x.unflatten(0, (len(self.experts), -1)).unbind()
        return torch.cat([layer(part, *more) for layer, part in zip(self.experts, parts)])

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        # Every expert starts from the weights of a network that has none.
        for key in [key for key in state_dict if key.startswith(prefix) and not key.startswith(f'{prefix}experts.')]:
            value, name = state_dict.pop(key), key.removeprefix(prefix)
            state_dict.update({f'{prefix}experts.{expert}.{name}': value for expert in range(len(self.experts))})
        super()._load_from_state_dict(state_dict, prefix, *args)


@MODELS.register_module()
class Experts(BaseModule):
    """Any backbone, with a copy of its later layers for each expert. It gives their pooled features, end to end.

    Args:
        network: the backbone's config.
        own: the names of the layers that the experts do not share, such as ``['layer2', 'layer3']``.
    """

    def __init__(self, network: dict, own: Sequence[str], experts: int = 3) -> None:
        super().__init__()
        if experts < 1:
            raise UsageError(f'Experts needs experts of 1 or more, not {experts}')
        copies = [MODELS.build(network) for _ in range(experts)]
        self.network, self.count = copies[0], experts
        names = [name for name, _ in self.network.named_modules() if name in own]
        if not names or len(names) != len(own):
            layers = ', '.join(name for name, _ in self.network.named_children())
            raise UsageError(
                f"Experts' own must list layers of {type(self.network).__name__}, not {own}. It has {layers}."
            )
        for name in names:
            parent, _, child = name.rpartition('.')
            branches = _Branches([copy.get_submodule(name) for copy in copies], is_first=name == names[0])
            setattr(self.network.get_submodule(parent), child, branches)

    def forward(self, images: Tensor) -> tuple[Tensor]:
        return (pooled(self.network(images)).unflatten(0, (self.count, -1)).transpose(0, 1).flatten(1),)


@MODELS.register_module()
class ExpertsHead(PriorUser, NormalisedHead):
    """A cosine head for each expert. Its logits are their mean, and its loss their sum.

    Args:
        in_channels: of all the experts together.
        leanings: expert ``e`` trains on ``z + leanings[e] · log β``. They sum to 0, so that the loss alone decides how
            much of the prior is left. With ``LogitAdjustedLoss``, the default is the paper's λ of −0.5, 1 and 2.5.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        leanings: Sequence[float] = (-1.5, 0.0, 1.5),
        scale: float = 30.0,
        loss: dict | nn.Module | None = None,
        topk: int | tuple[int, ...] = (1,),
        init_cfg: dict | None = None,
    ) -> None:
        if not leanings or in_channels % len(leanings) or abs(sum(leanings)) > 1e-6:
            raise UsageError(
                f'ExpertsHead needs one leaning an expert, which sum to 0 and divide in_channels={in_channels}, '
                f"not {leanings}. To lean all experts one way, change the loss's tau."
            )
        loss = loss or dict(type='mmpretrain.LogitAdjustedLoss')
        super().__init__(num_classes, in_channels, scale, loss, topk, False, init_cfg)
        self.leanings = tuple(leanings)

    def prior_changed(self, prior: Prior) -> None:
        self._offsets = PerClass(np.outer(self.leanings, log_offsets(prior.sampled))[:, None])

    def forward(self, feats: tuple) -> Tensor:
        features, (weight, _, experts) = self.pre_logits(feats), self.as_linear()
        with torch.autocast(features.device.type, enabled=False):
            return normalise(features, experts) @ weight.T

    def as_linear(self, training: bool = False) -> LinearMap:
        experts = len(self.leanings)
        weight = self.scale / experts * normalise(self.weight, experts)
        return LinearMap(weight, weight.new_zeros(self.num_classes), experts)

    def expert_logits(self, feats: tuple) -> Tensor:
        """Experts × images × classes, with each expert's leaning added."""
        self.require_prior(self.num_classes)
        units, weight = (
            normalise(rows.unflatten(1, (len(self.leanings), -1))) for rows in (self.pre_logits(feats), self.weight)
        )
        with torch.autocast(units.device.type, enabled=False):
            return self.scale * torch.einsum('ned,ced->enc', units, weight) + self._offsets.like(units)

    def loss(self, feats: tuple, data_samples: list, **kwargs: Any) -> dict:
        losses = [self._get_loss(logits, data_samples, **kwargs)['loss'] for logits in self.expert_logits(feats)]
        return {'loss': torch.stack(losses).sum()}
