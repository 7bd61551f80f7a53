"""Refuse, before the first step, parts that cannot work together."""

from mmengine.runner import Runner

from ..datasets.open_sampling import as_open_sampling
from ..errors import UsageError, missing_hook
from ..models import OpenSamplingLoss
from ..models.heads.normalised import NormalisedHead
from ..models.losses.base import takes_cosines
from .parts import heads_of, modules_of


def check_open_sampling(runner: Runner, has_hook: bool) -> None:
    """Open-Sampling's data set, loss and hook come together or not at all."""
    has_dataset = as_open_sampling(runner.train_dataloader.dataset) is not None
    has_loss = bool(modules_of(runner, OpenSamplingLoss))
    if not (has_dataset or has_loss or has_hook):
        return
    missing = []
    if not has_hook:
        missing.append(str(missing_hook('Open-Sampling', 'ComplementaryLabelHook')))
    if not has_dataset:
        missing.append(
            'Open-Sampling needs OpenSamplingDataset as the outermost training set. Add this line to the config: '
            "_base_.train_dataloader.dataset = dict(type='OpenSamplingDataset', "
            "dataset=_base_.train_dataloader.dataset, open_set='data/open-set')"
        )
    if not has_loss:
        missing.append(
            'Open-Sampling needs OpenSamplingLoss. Add this line to the config: '
            "_base_.model.head.loss = dict(type='OpenSamplingLoss', eta=0.5, loss=_base_.model.head.get('loss'))"
        )
    if missing:
        raise UsageError('\n'.join(missing))


def check_heads(runner: Runner) -> None:
    for head in heads_of(runner):
        if takes_cosines(head.loss_module) and not isinstance(head, NormalisedHead):
            raise UsageError(
                f"LDAMLoss takes cosines, which {type(head).__name__} does not give. Use type='CosineHead'."
            )
