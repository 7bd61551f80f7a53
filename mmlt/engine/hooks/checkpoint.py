"""Never give up a good checkpoint before the next is whole."""

from mmengine.dist import is_main_process
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner


class SaveFirstCheckpointHook(CheckpointHook):
    """The host's ``CheckpointHook``, which would delete the oldest file before it writes the newest."""

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict) -> None:
        limit = self.max_keep_ckpts
        if limit <= 0:
            return super()._save_checkpoint_with_step(runner, step, meta)
        before = set(self.keep_ckpt_ids)
        if step not in before:
            self.keep_ckpt_ids.append(step)  # a bounded queue; the host skips its own deletion for this step
            runner.message_hub.update_info('keep_ckpt_ids', list(self.keep_ckpt_ids))
        super()._save_checkpoint_with_step(runner, step, meta)
        for old in before.difference(self.keep_ckpt_ids):
            path = self.file_backend.join_path(self.out_dir, self.filename_tmpl.format(old))
            if is_main_process() and self.file_backend.isfile(path):
                self.file_backend.remove(path)
        return None
