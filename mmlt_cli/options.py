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
    parser.add_argument(
        '--data', metavar='DIR', help="use these images, not the config's: class folders, lists or CSV files"
    )


def data_options(args: argparse.Namespace) -> dict[str, Any]:
    return {'data_root': str(Path(args.data).expanduser().absolute())} if args.data else {}
