"""Train a config with the flags of mmpretrain's train.py."""

import argparse

from .options import add_config, add_host_flags, data_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    flags = {
        '--resume': ('?', 'carry on from this checkpoint, or from the newest in the work folder'),
        '--no-validate': (0, 'do not evaluate while training'),
        '--auto-scale-lr': (0, 'scale the learning rate with the batch size'),
        '--no-persistent-workers': (0, 'start the loader workers anew each epoch'),
    }
    add_host_flags(parser, flags)


def run(args: argparse.Namespace) -> None:
    from mmlt.commands.closing import close_run
    from mmlt.commands.host_tools import train

    close_run(train(args.config, args.host_flags, args.cfg_options, data_options(args), args.open_set, args.brief))
