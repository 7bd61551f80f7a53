"""Targets that may hold outside images: label ``C + ỹ``, or soft targets ``2C`` wide."""

import torch
import torch.nn.functional as F
from torch import Tensor


def closed_mass(target: Tensor, num_classes: int) -> Tensor:
    """How much of each image is closed-set: 0 or 1, or anything between under Mixup."""
    if target.ndim == 1:
        return (target < num_classes).float()
    return target[:, :num_classes].sum(dim=1).float()


def split_target(target: Tensor, num_classes: int) -> tuple[Tensor, Tensor]:
    """The closed half as the loss expects a target, and the open half as soft labels that keep their mass."""
    if target.ndim == 1:
        labels = target % num_classes
        is_open = (target >= num_classes).float()[:, None]
        return labels, is_open.new_zeros(len(target), num_classes).scatter_(1, labels[:, None], is_open)
    closed, outside = F.pad(target.float(), (0, 2 * num_classes - target.shape[1])).chunk(2, dim=1)
    return closed / closed.sum(dim=1, keepdim=True).clamp_min(torch.finfo(closed.dtype).tiny), outside


def closed_shares(target: Tensor, num_classes: int) -> Tensor:
    """Each class's share of each image, N × C. An outside image has none."""
    if target.ndim == 1:
        return (target[:, None] == torch.arange(num_classes, device=target.device)).float()
    return target[:, :num_classes].float()


def target_of(data_samples: list) -> Tensor:
    if 'gt_score' in data_samples[0]:
        return torch.stack([sample.gt_score for sample in data_samples])
    return torch.cat([sample.gt_label for sample in data_samples])
