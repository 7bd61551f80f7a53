"""Move the model's running state once for each optimizer step."""

from typing import Any

from mmengine.hooks import EMAHook, Hook
from mmengine.runner import Runner

from ...protocols import StepsWithOptimizer
from ..parts import hooks_of, modules_of


class OptimizerStepHook(Hook):
    priority = 'HIGHEST'  # before EMAHook builds its average, and before it takes each step in

    def before_run(self, runner: Runner) -> None:
        for hook in hooks_of(runner, EMAHook) if modules_of(runner, StepsWithOptimizer) else ():
            if not hook.ema_cfg.get('update_buffers'):
                hook.ema_cfg['update_buffers'] = True
                runner.logger.info('EMAHook averages buffers too, so that running means match the averaged weights')

    def before_train(self, runner: Runner) -> None:
        self._parts = modules_of(runner, StepsWithOptimizer)
        for part in self._parts:
            part.is_stepped = True

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        for part in self._parts:
            if runner.optim_wrapper.should_update():
                part.after_optimizer_step()
