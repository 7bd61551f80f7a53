"""``mmlt train`` and ``mmlt test``: mmpretrain's flags and ours become one final config, which a runner then runs."""

import argparse
import os
import runpy
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mmengine
import mmpretrain
from mmengine.config import Config
from mmengine.evaluator import DumpResults
from mmengine.registry import RUNNERS

from ..analysis.model import find_run
from ..datasets.configs import class_of
from ..engine import RecordingRunner
from ..engine.work_folder import WorkFolder
from ..errors import UsageError
from ..host.brief_log import BRIEF
from ..host.config_text import EscapingConfig
from ..shipped import config_path
from .overrides import add_hook, check_user_images, import_mmlt, use_data, use_open_set
from .runs import name_checkpoint


def find_config(name: str) -> Path:
    """``name`` is a path or a shipped config's name."""
    return Path(name) if Path(name).is_file() else Path(config_path(name))


@contextmanager
def host_script(script: str, arguments: Sequence[str]) -> Iterator[dict[str, Any]]:
    """The functions of mmpretrain's ``train.py`` or ``test.py``, which see these arguments."""
    path = Path(mmpretrain.__file__).parent / '.mim' / 'tools' / f'{script}.py'
    if not path.is_file():  # a source checkout
        path = Path(mmpretrain.__file__).parents[1] / 'tools' / path.name
    original, sys.argv = sys.argv, [f'mmlt {script}', *arguments]
    try:
        yield runpy.run_path(str(path))
    finally:
        sys.argv = original


def _resolve(
    script: str, cfg: Config, paths: Sequence[str], flags: Sequence[str], cfg_options: Sequence[str]
) -> argparse.Namespace:
    """Apply the host's flags to the config, and last of all ``--cfg-options``."""
    if wrong := [option for option in cfg_options if '=' not in option]:
        raise UsageError(f'--cfg-options takes KEY=VALUE, not {wrong[0]!r}')
    folder = WorkFolder(Path(paths[0]).parent)
    if (script == 'test' or '--resume' in flags) and folder.holds_a_run() and folder.config() == Path(paths[0]):
        cfg.work_dir = str(folder.path)  # it may have moved, or be a copy
    with host_script(script, [*paths, *flags, *(['--cfg-options', *cfg_options] if cfg_options else [])]) as host:
        args = host['parse_args']()
        pairs = [option.split('=', 1) for option in cfg_options]
        args.cfg_options = {**(args.cfg_options or {}), **{key: text for key, text in pairs if _is_text(text)}}
        host['merge_args'](cfg, args)
    check_user_images(cfg)
    cfg.setdefault('runner_type', RecordingRunner.__name__)
    return args


def _is_text(value: str) -> bool:
    """The host's --cfg-options would strip a path's spaces, and cut it at its commas."""
    is_list = value.startswith(('[', '(')) or ',' in value
    return os.path.exists(value) if is_list else ' ' in value  # noqa: PTH110


def train(
    config: str,
    flags: Sequence[str] = (),
    cfg_options: Sequence[str] = (),
    data: dict[str, Any] | None = None,
    open_set: str | None = None,
    brief: bool = True,
) -> Any:
    """Gives the runner. ``flags`` are those of the host's script, and ``data`` the arguments of ``UserImages``."""
    path = find_config(config)
    cfg = Config.fromfile(path)
    use_data(cfg, data or {})
    use_open_set(cfg, open_set)
    starting_point = cfg.get('load_from')
    args = _resolve('train', cfg, [str(path)], flags, cfg_options)
    resume_newest = args.resume == 'auto' and _has_our_runner(cfg)
    if resume_newest:  # the host drops the config's load_from, and would resume one that is given as an option
        cfg.update(resume=False, load_from=args.cfg_options.get('load_from', starting_point))
    runner = _build_runner(cfg, brief)
    runner.resume_newest = resume_newest
    runner.train()
    return runner


def test(
    config: str,
    checkpoint: str | None,
    flags: Sequence[str] = (),
    cfg_options: Sequence[str] = (),
    data: dict[str, Any] | None = None,
    open_set: str | None = None,
    ood: str | dict | None = None,
    brief: bool = True,
) -> dict[str, float]:
    """Gives the scores. ``config`` may be a work folder."""
    path, checkpoint = find_run(config if Path(config).is_dir() else find_config(config), checkpoint)
    cfg = Config.fromfile(path)
    name_checkpoint(checkpoint)
    use_data(cfg, data or {}, checkpoint)
    use_open_set(cfg, open_set)
    if ood:
        add_hook(cfg, dict(type='OODHook', outside=ood))
    args = _resolve('test', cfg, [str(path), checkpoint], flags, cfg_options)
    if args.out_item and not args.out:
        raise UsageError('--out-item needs --out FILE')
    runner = _build_runner(cfg, brief)
    if args.out and args.out_item != 'metrics':
        runner.test_evaluator.metrics.append(DumpResults(out_file_path=args.out))
    scores = runner.test()
    if args.out and args.out_item == 'metrics':
        mmengine.dump(scores, args.out)
    return scores


def _has_our_runner(cfg: Config) -> bool:
    return issubclass(class_of({'type': cfg.runner_type}, RUNNERS) or object, RecordingRunner)


def _build_runner(cfg: Config, brief: bool) -> Any:
    if _has_our_runner(cfg):
        cfg[BRIEF] = brief
    import_mmlt(cfg)  # the config in the work folder names our runner
    return RUNNERS.build(EscapingConfig.of(cfg))
