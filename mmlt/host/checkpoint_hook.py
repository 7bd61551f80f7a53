"""mmengine's ``CheckpointHook`` deletes the oldest checkpoint, and the best, before it writes the next.

It also finds the old best by a stored path, which after a copy of the work folder is another run's file.
Can go when it saves first.
"""

from pathlib import PurePath

from mmengine.dist import is_main_process
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner

_BEST = 'lt/balanced'


class SaveFirstCheckpointHook(CheckpointHook):
    """It also knows which way ``LongTailMetric``'s scores improve, and ``save_best='auto'`` takes the balanced one."""

    _default_greater_keys = (*CheckpointHook._default_greater_keys, _BEST, 'lt/many', 'lt/medium', 'lt/few')
    _default_less_keys = (*CheckpointHook._default_less_keys, 'lt/ece')
    best_ckpt_path: str | None
    best_ckpt_path_dict: dict[str, str | None]

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict) -> None:
        before = set(self.keep_ckpt_ids) if self.max_keep_ckpts > 0 else set()
        if self.max_keep_ckpts > 0 and step not in before:
            self.keep_ckpt_ids.append(step)  # a bounded queue; the host skips its own deletion for this step
            runner.message_hub.update_info('keep_ckpt_ids', list(self.keep_ckpt_ids))
        super()._save_checkpoint_with_step(runner, step, meta)
        for old in before:
            if old not in self.keep_ckpt_ids:
                self._remove(self.filename_tmpl.format(old))

    def _save_best_checkpoint(self, runner: Runner, metrics: dict) -> None:
        if not self.save_best:
            return
        before = self._bests()
        self._set_bests([None] * len(before))  # so that the host has nothing to delete
        super()._save_best_checkpoint(runner, dict(sorted(metrics.items(), key=lambda item: item[0] != _BEST)))
        bests = [new or old for new, old in zip(self._bests(), before)]
        self._set_bests(bests)
        for old, best in zip(before, bests):
            if old and best and PurePath(old).name != PurePath(best).name:
                self._remove(PurePath(old).name)

    def _bests(self) -> list[str | None]:
        if len(self.key_indicators) == 1:
            return [self.best_ckpt_path]
        return [self.best_ckpt_path_dict[key] for key in self.key_indicators]

    def _set_bests(self, paths: list[str | None]) -> None:
        if len(self.key_indicators) == 1:
            self.best_ckpt_path = paths[0]
        else:
            self.best_ckpt_path_dict = dict(zip(self.key_indicators, paths))

    def _remove(self, name: str) -> None:
        path = self.file_backend.join_path(self.out_dir, name)
        if is_main_process() and self.file_backend.isfile(path):
            self.file_backend.remove(path)
