"""Refuse to resume a checkpoint as another run than it was."""

from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...datasets.labels import classes_of
from ...datasets.splits import check_held_out
from ...datasets.wrappers import closed_set
from ...errors import UsageError
from ...host.loops import is_only_evaluating, is_resuming, loaded_from
from ...record import RunRecord
from ..parts import the_hook
from ..recipe import check_same_recipe
from .prior import PriorHook


class ResumeHook(Hook):
    priority = 'HIGHEST'

    def __init__(self) -> None:
        self._resumed = RunRecord()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if not is_resuming(runner) or is_only_evaluating(runner):
            return
        source = loaded_from(runner) or runner.work_dir
        if not {'meta', 'message_hub'} <= checkpoint.keys():
            raise UsageError(
                f'{source} has only weights, so it cannot be resumed. Leave the path out of --resume, or start a '
                'new run from it with --cfg-options load_from=PATH.'
            )
        check_same_recipe(checkpoint, runner.cfg.pretty_text, source)
        self._resumed = RunRecord.of(checkpoint)

    def before_train(self, runner: Runner) -> None:
        record, prior = self._resumed, the_hook(runner, PriorHook).prior
        check_held_out(closed_set(runner.train_dataloader.dataset), record)
        if record.classes:
            _check_same('classes', record.classes, classes_of(runner.train_dataloader.dataset))
        if record.class_counts is not None and prior is not None:
            _check_same('class counts', tuple(record.class_counts.tolist()), tuple(prior.counts.tolist()))


def _check_same(what: str, then: tuple, now: tuple) -> None:
    if then != now:
        changes = [f'class {j} had {a!r} and has {b!r}' for j, (a, b) in enumerate(zip(then, now)) if a != b]
        change = changes[0] if len(then) == len(now) else f'{len(then)} classes then, {len(now)} now'
        raise UsageError(
            f'Cannot resume: the checkpoint was trained with other {what} ({change}). Restore the data, '
            'or start a new run from its weights with --cfg-options load_from=PATH.'
        )
