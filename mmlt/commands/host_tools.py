"""Run mmpretrain's own ``train.py`` and ``test.py`` on a config with our options applied."""

import os
import runpy
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import mmpretrain
from mmengine.config import Config

from ..engine.stored_counts import read_classes
from ..host.safe_loading import load_from_disk
from ..shipped import config_path
from .overrides import add_hook, use_data, use_open_set


def find_config(name: str) -> Path:
    """``name`` is a path or a shipped config's name."""
    return Path(name) if Path(name).is_file() else Path(config_path(name))


def run_host_script(script: str, arguments: Sequence[str]) -> None:
    path = Path(mmpretrain.__file__).parent / '.mim' / 'tools' / f'{script}.py'
    if not path.is_file():  # a source checkout
        path = Path(mmpretrain.__file__).parents[1] / 'tools' / path.name
    original, sys.argv = sys.argv, [f'mmlt {script}', *arguments]
    try:
        runpy.run_path(str(path))['main']()
    finally:
        sys.argv = original


def launch(
    script: str,
    config: str,
    checkpoint: str | None = None,
    flags: Sequence[str] = (),
    cfg_options: Sequence[str] = (),
    data: str | None = None,
    open_set: str | None = None,
    ood: str | None = None,
) -> None:
    """Run ``train``, or ``test`` on a checkpoint. ``flags`` go to the host's script as they are."""
    path = find_config(config)
    cfg = Config.fromfile(path)
    if data:
        is_local = checkpoint is not None and Path(checkpoint).is_file()
        use_data(cfg, data, read_classes(load_from_disk(str(checkpoint))) if is_local else ())
    if open_set:
        use_open_set(cfg, open_set)
    if ood:
        add_hook(cfg, dict(type='OODHook', outside=ood))
    paths = [option for option in cfg_options if _is_path_with_spaces(option.partition('=')[2])]
    cfg.merge_from_dict(dict(option.split('=', 1) for option in paths))
    if others := [option for option in cfg_options if option not in paths]:
        flags = [*flags, '--cfg-options', *others]
    with tempfile.TemporaryDirectory() as folder:
        if data or open_set or ood or paths:
            path = Path(folder, path.name)  # the name gives the default work folder
            cfg.dump(path)
        run_host_script(script, [str(path), *([checkpoint] if checkpoint else []), *flags])


def _is_path_with_spaces(value: str) -> bool:
    """The host's --cfg-options would strip the spaces."""
    is_list = value.startswith(('[', '(')) or ',' in value
    return ' ' in value and (not is_list or os.path.exists(value))  # noqa: PTH110
