"""The one hook that a config names."""

from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS

from ...host.loops import is_simulated
from ...host.plain_checkpoints import PlainCheckpointHook
from ...prior import Counts, Prior
from ..parts import the_hook
from .optimizer_step import OptimizerStepHook
from .prior import PriorHook
from .record import RecordHook
from .resume import ResumeHook
from .scores import ScoresHook
from .seed import SeedHook
from .validation import ValidationGuardHook

_JOBS = (PriorHook, ResumeHook, RecordHook, ValidationGuardHook, OptimizerStepHook, ScoresHook, SeedHook)


def add_long_tail_hooks(runner: Runner) -> None:
    for kind in (*_JOBS, PlainCheckpointHook):
        the_hook(runner, kind)


@HOOKS.register_module()
class LongTailHook(Hook):
    """Hand the class counts to every loss, head and metric, and record the run's facts in its checkpoints.

    It adds a hook for each of these jobs, unless the run has them, so naming it twice is harmless.

    Args:
        class_counts: use these, and not the training set's or the checkpoint's.
    """

    priority = 'HIGHEST'

    def __init__(self, class_counts: Counts | None = None) -> None:
        self._class_counts = None if class_counts is None else Prior.from_counts(class_counts).counts

    def before_run(self, runner: Runner) -> None:
        if is_simulated(runner):
            return
        add_long_tail_hooks(runner)
        priors = the_hook(runner, PriorHook)
        priors.is_required = True
        if self._class_counts is not None:
            priors.given_counts = self._class_counts
