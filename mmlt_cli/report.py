"""Write one self-contained HTML page that compares finished runs."""

import argparse

from .options import add_data, data_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('sources', metavar='RUN', nargs='+', help='a work folder, or a config and then its .pth file')
    parser.add_argument('--out', default='report.html', help='the page to write (default: %(default)s)')
    add_data(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.commands.report import report

    report(args.sources, args.out, data_options(args))
