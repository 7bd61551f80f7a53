"""See that a score is of the right weights and labels, and say what a reader should know beside it."""

from typing import Any

from mmengine.hooks import EMAHook, Hook
from mmengine.model import BaseTTAModel
from mmengine.runner import Runner
from mmpretrain.models import ImageClassifier

from ...datasets.splits import check_classes, check_held_out, leak_note
from ...host.loops import is_only_evaluating, loaded_from, validates
from ...prior import Prior
from ...protocols import DescribesItself, PriorUser
from ..parts import bare_model, hooks_of, modules_of, the_hook
from ..weights import load_weights
from .prior import PriorHook
from .record import RecordHook


class ScoresHook(Hook):
    priority = 'HIGHEST'

    def __init__(self) -> None:
        self._note = ''
        self._checked: Any = None

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if not is_only_evaluating(runner):
            return
        load_weights(bare_model(runner), checkpoint, loaded_from(runner))
        # Under --tta, mmpretrain's EMAHook looks for the averaged weights by other names, and tests random ones.
        for hook in hooks_of(runner, EMAHook) if modules_of(runner, BaseTTAModel) else ():
            load_weights(hook.ema_model.module.module, checkpoint, loaded_from(runner))

    def before_train(self, runner: Runner) -> None:
        if validates(runner):
            self.before_val(runner)  # so that a fault shows before the first step

    def before_val(self, runner: Runner) -> None:
        self._prepare(runner, runner.val_loop)

    def before_test(self, runner: Runner) -> None:
        self._prepare(runner, runner.test_loop)

    def _prepare(self, runner: Runner, loop: Any) -> None:
        record, dataset = the_hook(runner, RecordHook).record, loop.dataloader.dataset
        if dataset is not self._checked:
            if is_only_evaluating(runner):
                check_held_out(dataset, record)
            if isinstance(bare_model(runner), ImageClassifier):  # a retriever is scored on other classes
                check_classes(dataset, record)
            self._checked, self._note = dataset, leak_note(dataset, record)
        given = the_hook(runner, PriorHook).given_counts
        counts = record.class_counts if given is None else given
        self._metrics = loop.evaluator.metrics
        for metric in self._metrics:
            if counts is not None and isinstance(metric, PriorUser):
                metric.set_prior(Prior.from_counts(counts))

    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        parts = (getattr(bare_model(runner), 'head', None), *self._metrics)
        self._lines = [part.describe() for part in parts if isinstance(part, DescribesItself)]

    def after_val(self, runner: Runner) -> None:
        """After the logger's line of scores."""
        for line in self._lines:
            runner.logger.info(line)
        if self._note:
            runner.logger.warning(self._note)

    after_test_epoch, after_test = after_val_epoch, after_val
