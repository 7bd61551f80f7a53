"""Show a data folder's class distribution and problems, and how to train on it."""

import argparse

from .options import add_reading


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('data', metavar='DIR', help='images in class folders or with label files, split or not')
    add_reading(parser)
    parser.add_argument(
        '--out', default='work_dirs/inspect', help='the folder for the plot and the full lists (default: %(default)s)'
    )


def run(args: argparse.Namespace) -> None:
    from mmlt.commands.inspect import inspect

    inspect(args.data, args.out, args.label, args.group, args.exclude or (), args.skip_bad)
