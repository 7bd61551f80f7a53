"""Run mmpretrain's own ``train.py`` and ``test.py`` on a config with our options applied."""

import runpy
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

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


def _run(script: str, config: str, flags: Sequence[str], options: dict[str, Any], checkpoint: str = '') -> None:
    path = find_config(config)
    cfg = Config.fromfile(path)
    if options['data']:
        classes = read_classes(load_from_disk(checkpoint)) if Path(checkpoint).is_file() else ()
        use_data(cfg, options['data'], classes)
    if options['open_set']:
        use_open_set(cfg, options['open_set'])
    if options.get('ood'):
        add_hook(cfg, dict(type='OODHook', outside=options['ood']))
    # The host would strip the spaces from a path in --cfg-options.
    overrides, others = _split_paths_with_spaces(flags)
    cfg.merge_from_dict(overrides)
    with tempfile.TemporaryDirectory() as folder:
        if overrides or any(options.values()):
            path = Path(folder, path.name)  # the name gives the default work folder
            cfg.dump(path)
        run_host_script(script, [str(path), *([checkpoint] if checkpoint else []), *others])


def _split_paths_with_spaces(flags: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    overrides: dict[str, str] = {}
    others: list[str] = []
    in_options = False
    for flag in flags:
        key, _, value = flag.partition('=')
        if flag.startswith('-'):
            in_options = flag == '--cfg-options'
        elif in_options and ' ' in value and not value.startswith(('[', '(')):
            overrides[key] = value
            continue
        others.append(flag)
    # --cfg-options must keep at least one value.
    emptied = [i for i, flag in enumerate(others) if flag == '--cfg-options' and (*others, '-')[i + 1][0] == '-']
    return overrides, [flag for i, flag in enumerate(others) if not (overrides and i in emptied)]


def train(config: str, flags: Sequence[str] = (), data: str | None = None, open_set: str | None = None) -> None:
    _run('train', config, flags, dict(data=data, open_set=open_set))


def test(
    config: str,
    checkpoint: str,
    flags: Sequence[str] = (),
    data: str | None = None,
    open_set: str | None = None,
    ood: str | None = None,
) -> None:
    _run('test', config, flags, dict(data=data, open_set=open_set, ood=ood), checkpoint)
