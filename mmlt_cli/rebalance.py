"""Correct a finished model's head for the class prior, without retraining its backbone."""

import argparse

from .options import add_data, data_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('source', metavar='RUN', help='a work folder, or an mmpretrain config')
    parser.add_argument('checkpoint', nargs='?', help="the config's .pth file; for a work folder, its newest")
    parser.add_argument('--work-dir', help='where the new model goes (default: work_dirs/NAME-rebalanced)')
    add_data(parser)
    parser.add_argument(
        '--target-shares', metavar='CSV', help='rows of class and share expected in use (default: balanced classes)'
    )
    parser.add_argument('--methods', nargs='+', metavar='NAME', help='the corrections to compare (default: all)')


def run(args: argparse.Namespace) -> None:
    from mmlt.commands.rebalance import rebalance

    rebalance(args.source, args.checkpoint, args.work_dir, data_options(args), args.target_shares, args.methods)
