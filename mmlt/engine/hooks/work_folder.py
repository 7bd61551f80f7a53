"""Take the work folder over, once the run has passed its checks."""

import os
from dataclasses import replace
from pathlib import Path

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...host.loops import loaded_from
from ..checkpoint_files import replacing
from ..parts import the_hook
from ..recipe import flattened
from ..work_folder import WorkFolder
from .record import RecordHook, config_name


class WorkFolderHook(Hook):
    """Move an earlier run aside, and write the config that describes this one."""

    priority = 'NORMAL'  # after the checks, and before any long preparation

    def __init__(self, folder: WorkFolder) -> None:
        self.folder = folder

    @master_only
    def before_train(self, runner: Runner) -> None:
        records = the_hook(runner, RecordHook)
        if not (runner.iter > 0 and self.folder.is_home_of(records.record.run_id, loaded_from(runner))):
            self._set_aside(runner, records)
        runner.cfg.update(resume=False, load_from=records.record.started_from)
        with replacing(self.folder.path / config_name(runner)) as partial:
            runner.cfg.dump(partial)
        self.folder.mark(records.record.run_id, config_name(runner))

    def _set_aside(self, runner: Runner, records: RecordHook) -> None:
        parts = [runner.cfg.get(key) for key in ('model', 'train_dataloader', 'val_dataloader', 'test_dataloader')]
        named = [value for part in parts for _, value in flattened(part, '', set()) if isinstance(value, str) and value]
        aside = self.folder.set_aside({Path(os.path.realpath(path)) for path in (*named, runner.log_dir)})
        if aside is None:
            return
        runner.logger.warning(f'The earlier run in this folder is now in {aside}')
        start = records.record.started_from
        if start and not Path(start).exists() and (aside / Path(start).name).exists():
            records.record = replace(records.record, started_from=str(aside / Path(start).name))
