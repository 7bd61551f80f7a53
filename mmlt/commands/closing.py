"""What ``mmlt train`` does and says once the last step is done."""

import shlex
from pathlib import Path
from typing import Any

from mmengine.dist import master_only

from ..engine.hooks.prior import PriorHook
from ..engine.hooks.work_folder import WorkFolderHook
from ..engine.parts import hooks_of
from ..host.loops import validates
from ..text import printable
from .runs import prepare_for_use


@master_only
def close_run(runner: Any) -> None:
    folders = hooks_of(runner, WorkFolderHook)
    if not folders or not (checkpoint := folders[0].folder.newest_checkpoint()):
        return
    if validates(runner) and hooks_of(runner, PriorHook)[0].prior:
        prepare_for_use(runner.work_dir)
    logged = {key.removeprefix('val/'): log for key, log in runner.message_hub.log_scalars.items() if 'val/' in key}
    scores = [f'{key} {log.current():.1f}' for key, log in logged.items() if not key.endswith('time')]
    folder = _short(runner.work_dir)
    lines = [f'Validation: {", ".join(scores)}'] * bool(scores) + [f'Checkpoint: {_short(checkpoint)}']
    print('', *map(printable, lines), f'Next: {printable(shlex.join(["mmlt", "report", folder]))}', sep='\n')


def _short(path: str) -> str:
    return str(Path(path).relative_to(Path.cwd())) if Path(path).is_relative_to(Path.cwd()) else path
