"""mmengine's runner, made to lose no model. It trains and scores exactly as the host's does."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from mmengine import fileio
from mmengine.dist import broadcast_object_list, is_main_process, master_only
from mmengine.hooks import CheckpointHook
from mmengine.registry import HOOKS, RUNNERS
from mmengine.runner import Runner
from torch import nn

from ..datasets.configs import class_of, user_images_in
from ..host.brief_log import BRIEF, keep_terminal_brief
from ..host.checkpoint_hook import SaveFirstCheckpointHook
from ..host.config_text import EscapingConfig
from ..host.safe_loading import read_record
from .checkpoint_files import replacing
from .hooks.long_tail import add_long_tail_hooks
from .hooks.work_folder import WorkFolderHook
from .parts import hooks_of
from .work_folder import WorkFolder, numbered

# The host keeps loggers and message hubs by name, and names them by the second.
_timestamps_used: set[str] = set()


def replaced(hooks: dict | None, name: str, stock: type, ours: type, **defaults: Any) -> dict:
    """``default_hooks`` with one of the host's hooks, which is there unless it is turned off, swapped for ours."""
    hooks = {name: dict(type=stock, **defaults), **(hooks or {})}
    return {key: _swapped(hook, stock, ours) for key, hook in hooks.items()}


def _swapped(hook: Any, stock: type, ours: type) -> Any:
    return {**hook, 'type': ours} if isinstance(hook, dict) and class_of(hook, HOOKS) is stock else hook


@RUNNERS.register_module()
class RecordingRunner(Runner):
    """What ``mmlt train`` and ``mmlt test`` use for a config that names no runner. ``docs/runs.md`` has its rules."""

    cfg: Any
    _resume: bool
    _load_from: str | None
    _timestamp: str
    #: Carry on from the folder's newest checkpoint. If it has none, start afresh, from ``load_from`` if that is set.
    resume_newest = False

    def setup_env(self, env_cfg: dict) -> None:
        self.cfg = EscapingConfig.of(self.cfg)
        super().setup_env(env_cfg)
        names = numbered(self._timestamp)
        unused = [next(n for n in names if n not in _timestamps_used and not Path(self.work_dir, n).exists())]
        broadcast_object_list(unused)
        self._timestamp = unused[0]
        _timestamps_used.add(self._timestamp)

    def build_logger(self, *args: Any, **kwargs: Any) -> Any:
        logger = super().build_logger(*args, **kwargs)
        if self.cfg.pop(BRIEF, False):  # it is the command's setting, and so stays out of the run's config
            keep_terminal_brief(logger)
        return logger

    def register_hooks(self, default_hooks: dict | None = None, custom_hooks: list | None = None) -> None:
        swap = (CheckpointHook, SaveFirstCheckpointHook)
        custom_hooks = [_swapped(hook, *swap) for hook in custom_hooks or ()]
        super().register_hooks(replaced(default_hooks, 'checkpoint', *swap, interval=1), custom_hooks)
        add_long_tail_hooks(self)
        self.register_hook(WorkFolderHook(self._work_folder()))

    def dump_config(self) -> None:
        """``WorkFolderHook`` does it, so that a test or a refused run leaves the folder's config as it is."""

    def _work_folder(self) -> WorkFolder:
        out_dir = next((str(hook.out_dir) for hook in hooks_of(self, CheckpointHook) if hook.out_dir), self.work_dir)
        elsewhere = None if out_dir == self.work_dir else fileio.join_path(out_dir, Path(self.work_dir).name)
        return WorkFolder(self.work_dir, elsewhere and str(elsewhere))

    def train(self) -> nn.Module:
        folder = hooks_of(self, WorkFolderHook)[0].folder
        with folder.locked() if is_main_process() else nullcontext():
            self._choose_checkpoint(folder)
            if self._load_from is not None:
                self._follow_checkpoint(self._train_dataloader, self._val_dataloader, new_run=not self._resume)
            return super().train()

    def _choose_checkpoint(self, folder: WorkFolder) -> None:
        if not (self._resume or self.resume_newest):
            return
        named = self._resume and self._load_from is not None and not self.resume_newest
        newest = [folder.newest_checkpoint() if is_main_process() else None]
        broadcast_object_list(newest)
        # The host's script gives `--resume` beside a load_from option the same form as `--resume PATH`.
        if newest[0] is not None and (not named or read_record(newest[0]).started_from == str(self._load_from)):
            self._resume, self._load_from = True, newest[0]
            self.logger.info(f'Resuming from {newest[0]}')
        elif not (self._resume and self._load_from is not None):
            self._resume = False
            self.logger.info(f'There is no checkpoint in {self.work_dir} yet, so the run starts afresh')

    def build_test_loop(self, loop: Any) -> Any:
        if self._load_from is not None:
            self._resume = False  # the config may say True, which would need the training data
            self._follow_checkpoint(self._test_dataloader)
        return super().build_test_loop(loop)

    def _follow_checkpoint(self, *loaders: Any, new_run: bool = False) -> None:
        """Users' images take their labels and their hold-out from the checkpoint's record."""
        for loader in loaders:
            for dataset in user_images_in(loader):
                dataset['started_from' if new_run else 'checkpoint'] = str(self._load_from)

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        if '://' in out_dir:  # object stores write whole files or none
            super().save_checkpoint(out_dir, filename, *args, **kwargs)
            return
        path = Path(out_dir, filename)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            super().save_checkpoint(str(partial.parent), partial.name, *args, **kwargs)
