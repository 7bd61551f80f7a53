"""Show a data folder's class distribution and problems, and how to train on it."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('data', metavar='DIR', help='class folders, "path label" lists or CSV files, split or not')
    parser.add_argument(
        '--out', default='work_dirs/inspect', help='the folder for the plot and the full lists (default: %(default)s)'
    )


def run(args: argparse.Namespace) -> None:
    from mmlt.commands.inspect import inspect

    inspect(args.data, args.out)
