"""Refuse, before the first step, parts that cannot work together."""

from mmengine.runner import Runner

from ..datasets.labels import classes_of
from ..datasets.open_sampling import as_open_sampling
from ..errors import UsageError, missing_hook
from ..host.safe_loading import load_from_disk
from ..models import OpenSamplingLoss
from ..models.heads.normalised import NormalisedHead
from ..models.losses.base import takes_cosines
from .checkpoint_files import newest_checkpoint
from .parts import heads_of, modules_of
from .stored_counts import read_classes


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


def check_work_dir(runner: Runner) -> None:
    """A config's default work folder is the same whatever ``--data`` says, so another model may be in it."""
    earlier = newest_checkpoint(runner.work_dir) if runner.iter == 0 else None
    if earlier is None:
        return
    then = read_classes(load_from_disk(str(earlier)))
    if then and then != classes_of(runner.train_dataloader.dataset):
        raise UsageError(
            f'{runner.work_dir} holds a model of other classes, which this run would overwrite. '
            'Name another folder with --work-dir, or remove that one.'
        )
