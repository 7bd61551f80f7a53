"""Score a checkpoint, with the flags of mmpretrain's test.py."""

import argparse

from .options import add_config, add_host_flags, data_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument(
        'checkpoint', nargs='?', help='the .pth file. Without it, CONFIG is a work folder, and its newest is used'
    )
    parser.add_argument('--ood', metavar='PATH', help='also report how well these outside images are detected')
    flags = {
        '--out': (None, 'write the results to this file'),
        '--out-item': (None, 'what to write: pred or metrics'),
        '--show-dir': (None, 'draw the predictions into this folder'),
        '--show': (0, 'show the predictions in a window'),
        '--interval': (None, 'draw one image in this many'),
        '--wait-time': (None, 'seconds to show each window'),
        '--tta': (0, 'test-time augmentation'),
    }
    add_host_flags(parser, flags)


def run(args: argparse.Namespace) -> None:
    from mmlt.commands.host_tools import test

    test(
        args.config,
        args.checkpoint,
        args.host_flags,
        args.cfg_options,
        data_options(args),
        args.open_set,
        args.ood,
        args.brief,
    )
