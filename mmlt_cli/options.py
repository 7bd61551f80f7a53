"""Options that several commands share."""

import argparse
from typing import Any


class _HandOn(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        values = [] if values is None else [values] if isinstance(values, str) else values
        flag = self.option_strings[0]
        if flag in namespace.host_flags and self.nargs == '+':  # the host would keep only the last
            place = namespace.host_flags.index(flag) + 1
            while place < len(namespace.host_flags) and not namespace.host_flags[place].startswith('--'):
                place += 1
            namespace.host_flags = [*namespace.host_flags[:place], *values, *namespace.host_flags[place:]]
        else:
            namespace.host_flags = [*namespace.host_flags, flag, *values]


def add_host_flags(parser: argparse.ArgumentParser, flags: dict[str, tuple[Any, str]]) -> None:
    """Accept mmpretrain's flags, each with its nargs and help, and collect them in ``host_flags``."""
    shared = {
        '--work-dir': (None, 'the folder for logs and checkpoints'),
        '--cfg-options': ('+', 'change config values, as key=value'),
        '--amp': (0, "mixed precision, for configs without LongTailRunner's own"),
        '--no-pin-memory': (0, 'do not pin batches in memory'),
        '--launcher': (None, 'none, pytorch, slurm or mpi'),
        '--local_rank --local-rank': (None, argparse.SUPPRESS),
    }
    group = parser.add_argument_group("mmpretrain's options")
    for names, (nargs, text) in {**shared, **flags}.items():
        group.add_argument(*names.split(), action=_HandOn, nargs=nargs, help=text, metavar='X')
    parser.set_defaults(host_flags=[])


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', help="a config file, or a shipped config's name such as quickstart")
    add_data(parser)
    parser.add_argument('--open-set', metavar='PATH', help="Open-Sampling's pool: a folder or a .npy file")


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--data', metavar='DIR', help="use these images, not the config's: class folders, lists or CSV files"
    )
