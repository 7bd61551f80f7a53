"""Compare cross-entropy, TDE and Open-Sampling on long-tailed MNIST, with no download."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--work-dir', default='work_dirs/demo', help='the folder for the three runs')


def run(args: argparse.Namespace) -> None:
    from mmlt.commands.compare import demo

    demo(args.work_dir)
