"""mmengine prints hundreds of lines before the first step, and has one level for the terminal and the log file.

Can go when the two have a level each.
"""

import logging
import re
from pathlib import Path

import mmengine
import mmpretrain

#: The config key by which a command asks its runner for a brief terminal.
BRIEF = 'brief_terminal'
_HOST = tuple(f'{Path(package.__file__).parent}/' for package in (mmengine, mmpretrain))
_PROGRESS = re.compile(r'(Epoch|Iter)\((train|val|test)\)|resumed epoch|The best checkpoint')
_ALWAYS_SAID = re.compile(r'"(FileClient|HardDiskBackend)" |Failed to search registry with scope')


def _matters(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if record.levelno > logging.INFO:
        return not _ALWAYS_SAID.match(message)
    return not record.pathname.startswith(_HOST) or bool(_PROGRESS.match(message))


def keep_terminal_brief(logger: logging.Logger) -> None:
    """Of the host's own notes, only progress and scores reach the terminal. The log file gets everything."""
    for handler in logger.handlers:
        if not isinstance(handler, logging.FileHandler):
            handler.addFilter(_matters)
