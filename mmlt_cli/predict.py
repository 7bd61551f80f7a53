"""Label new images with a finished model, into a CSV file."""

import argparse

from .options import add_data, data_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('source', metavar='RUN', help='a work folder, or a config and then its .pth file')
    parser.add_argument('paths', metavar='PATH', nargs='+', help='image files, or folders of them at any depth')
    parser.add_argument('--out', default='predictions.csv', help='the file to write (default: %(default)s)')
    parser.add_argument('--top', type=int, default=1, metavar='K', help='give this many guesses for each image')
    parser.add_argument('--target-shares', metavar='CSV', help='rows of class and share expected among these images')
    parser.add_argument(
        '--find-rare', type=int, metavar='N', help='list only the N images whose labels would grow the tail most'
    )
    add_data(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.commands.predict import predict

    predict(args.source, args.paths, args.out, args.top, args.target_shares, args.find_rare, data_options(args))
