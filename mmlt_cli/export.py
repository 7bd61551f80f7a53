"""Write a finished model as one ONNX file, and show how to serve it."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('source', metavar='RUN', help='a work folder, or an mmpretrain config')
    parser.add_argument('checkpoint', nargs='?', help="the config's .pth file; for a work folder, its newest")
    parser.add_argument('--out', default='model.onnx', help='the file to write (default: %(default)s)')


def run(args: argparse.Namespace) -> None:
    from mmlt.commands.export import export

    export(args.source, args.checkpoint, args.out)
