"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import Any


class _HandOn(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        values = [] if values is None else [values] if isinstance(values, str) else values
        namespace.host_flags = [*namespace.host_flags, self.option_strings[0], *values]


def add_host_flags(parser: argparse.ArgumentParser, flags: dict[str, tuple[Any, str]]) -> None:
    """Accept mmpretrain's flags, each with its nargs and help, and collect them in ``host_flags``."""
    shared = {
        '--work-dir': (None, 'the folder for logs and checkpoints'),
        '--amp': (0, "mixed precision, for configs without LongTailRunner's own"),
        '--no-pin-memory': (0, 'do not pin batches in memory'),
        '--launcher': (None, 'none, pytorch, slurm or mpi'),
        '--local_rank --local-rank': (None, argparse.SUPPRESS),
    }
    group = parser.add_argument_group("mmpretrain's options")
    group.add_argument(
        '--cfg-options', nargs='+', action='extend', default=[], metavar='KEY=VALUE', help='change config values'
    )
    for names, (nargs, text) in {**shared, **flags}.items():
        group.add_argument(*names.split(), action=_HandOn, nargs=nargs, help=text, metavar=names.split('-')[-1].upper())
    parser.set_defaults(host_flags=[])


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', help="a config file, or a shipped config's name such as quickstart")
    add_data(parser)
    parser.add_argument('--open-set', metavar='PATH', help="Open-Sampling's pool: a folder or a .npy file")


def add_data(parser: argparse.ArgumentParser) -> None:
    group = add_reading(parser)
    group.add_argument('--data', metavar='DIR', help="use these images, not the config's: class folders or label files")
    group.add_argument(
        '--class-pairs',
        metavar='FILE',
        help="a CSV file of class names in the data, each with the model's name or label",
    )


def add_reading(parser: argparse.ArgumentParser) -> Any:
    """The options that settle how a data folder is read."""
    group = parser.add_argument_group('your images')
    group.add_argument('--label', metavar='COLUMN', help="the label file's class column")
    group.add_argument('--group', metavar='COLUMN', help='keep rows that share this column on one side of the hold-out')
    group.add_argument(
        '--exclude', metavar='GLOB', action='append', help='leave out these files or folders (repeatable)'
    )
    group.add_argument('--skip-bad', action='store_true', help='go on without unreadable or unlabelled images')
    return group


def data_options(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of ``UserImages`` that the user set."""
    given = vars(args)
    paths = {'data_root': given.get('data'), 'class_pairs': given.get('class_pairs')}
    options = {name: str(Path(path).expanduser().absolute()) for name, path in paths.items() if path}
    return options | {name: given[name] for name in ('label', 'group', 'exclude', 'skip_bad') if given.get(name)}
