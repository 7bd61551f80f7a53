"""The ``mmlt`` command: argument parsing only, one module a command.

It stands outside the ``mmlt`` package, whose import takes seconds, so that ``--help`` answers at once.
"""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module

COMMANDS = ('inspect', 'train', 'test', 'rebalance', 'report', 'predict', 'export', 'demo')


def main(argv: Sequence[str] | None = None, brief: bool = True) -> None:
    """``brief=False`` keeps all of the host's output on the terminal."""
    parser = argparse.ArgumentParser(prog='mmlt', description='Long-tailed recognition for mmpretrain.')
    commands = parser.add_subparsers(title='commands', metavar='COMMAND', required=True)
    for name in COMMANDS:
        module = import_module(f'.{name}', __name__)
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        command.set_defaults(run=module.run, brief=brief)
        module.add_arguments(command)
    args = parser.parse_args(argv)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')  # class names may be in any script
    warnings.filterwarnings('ignore', 'Fail to import ``MultiScaleDeformableAttention')
    try:
        with redirect_stdout(None):  # the fork's import prints a line that looks like an error
            from mmlt.errors import UsageError
    except ImportError as error:
        sys.exit(f'mmlt: error: {error}')
    try:
        args.run(args)
    except (UsageError, OSError) as error:
        # An error from a loader's worker arrives wrapped in that worker's traceback.
        message = str(error).rpartition(f'{type(error).__name__}: ')[2].strip()
        sys.exit(f'mmlt: error: {message}')
    except (KeyError, SyntaxError) as error:
        # This is how mmengine reports an unknown type, and a config that does not parse.
        if 'registry' not in str(error) and not isinstance(error, SyntaxError):
            raise
        sys.exit('mmlt: error: in the config: ' + str(error).strip("'").partition('. ')[0])
