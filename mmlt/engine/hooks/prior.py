"""The one source of the prior."""

import math
from typing import Any

import numpy as np
from mmengine.hooks import Hook
from mmengine.runner import IterBasedTrainLoop, Runner

from ...datasets.labels import classes_of, has_one_label_an_image, labels_of
from ...datasets.loader import index_sampler
from ...datasets.wrappers import closed_set
from ...errors import UsageError
from ...models.heads.normalised import check_scale
from ...models.losses.prior_left import prior_left
from ...prior import Prior, describe_groups, shares
from ...protocols import PriorUser, SetsClassShares
from ..parts import heads_of


def prior_of(dataset: Any, num_classes: int) -> Prior:
    """Each image counts once, and weighs in the shares as often as wrappers repeat it."""
    labels = labels_of(dataset)
    if not 0 <= labels.min() <= labels.max() < num_classes:
        raise UsageError(
            f'The training labels run from {labels.min()} to {labels.max()}, but the head has '
            f'num_classes={num_classes}. Correct num_classes or the labels.'
        )
    counts = np.bincount(labels_of(dataset, distinct=True), minlength=num_classes)
    return Prior(counts, shares(np.bincount(labels, minlength=num_classes)))


def as_sampled(prior: Prior, sampler: Any, epoch: int, progress: float) -> Prior:
    sampled = np.asarray(sampler.class_shares(epoch)) if isinstance(sampler, SetsClassShares) else prior.sampled
    return Prior(prior.counts, np.pad(sampled, (0, len(prior.counts) - len(sampled))), progress)


def hand_out(model: Any, prior: Prior) -> np.ndarray | None:
    """Give each part the prior, and learn how much of it the head's loss leaves."""
    # Innermost first: a head asks its loss.
    for part in reversed(list(model.modules())):
        if isinstance(part, PriorUser):
            part.set_prior(prior)
    return prior_left(next((part.loss_module for part in model.modules() if hasattr(part, 'loss_module')), None), prior)


class PriorHook(Hook):
    """Count the training set once, and hand out the prior as the schedule and the sampler move it."""

    priority = 'HIGHEST'

    def __init__(self) -> None:
        self.given_counts: np.ndarray | None = None
        #: Unless the config asks for the prior, data that has none (no labels, or several an image) trains without.
        self.is_required = False
        self.prior: Prior | None = None
        self.prior_left: np.ndarray | None = None
        self._of_data: Prior | None = None
        self._stage: tuple | None = None

    def before_train(self, runner: Runner) -> None:
        dataset = closed_set(runner.train_dataloader.dataset)
        if not (self.is_required or has_one_label_an_image(dataset)):
            return
        self._heads, self._stage = heads_of(runner), None
        sizes = [head.num_classes for head in self._heads if hasattr(head, 'num_classes')]
        num_classes = sizes[0] if sizes else max(len(classes_of(dataset)), labels_of(dataset).max() + 1)
        if self.given_counts is not None and len(self.given_counts) != num_classes:
            raise UsageError(f'class_counts has {len(self.given_counts)} entries for {num_classes} classes')
        self._of_data = prior_of(dataset, num_classes).with_counts(self.given_counts)
        self._sampler = index_sampler(runner.train_dataloader)
        if isinstance(self._sampler, SetsClassShares):
            self._sampler.total_epochs = math.ceil(runner.max_iters / len(runner.train_dataloader))
        counts = self._of_data.counts
        runner.logger.info(
            f'{counts.sum()} training images in {len(counts)} classes of {counts.max()} to {counts.min()}: '
            f'{describe_groups(counts)}'
        )
        self._follow_schedule(runner)

    def before_train_epoch(self, runner: Runner) -> None:
        self._follow_schedule(runner)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        self._follow_schedule(runner)

    def _follow_schedule(self, runner: Runner) -> None:
        """Each epoch, in the iteration loop each hundredth of the run too, and when a hook has swapped a loss."""
        if self._of_data is None:
            return
        if isinstance(runner.train_loop, IterBasedTrainLoop):
            epoch, progress = runner.iter // len(runner.train_dataloader), 100 * runner.iter // runner.max_iters / 100
        else:
            epoch, progress = runner.epoch, runner.epoch / runner.max_epochs
        stage = (epoch, progress, [head.loss_module for head in self._heads])
        if stage != self._stage:
            self._stage = stage
            for head in self._heads:
                check_scale(head)
            self.prior = as_sampled(self._of_data, self._sampler, epoch, progress)
            self.prior_left = hand_out(runner.model, self.prior)
