"""The error for data that can be read in more than one way."""

import shlex

from ...errors import UsageError
from ...text import printable


class Ambiguous(UsageError):
    """``option`` is one way to settle it, which ``mmlt inspect`` turns into a whole command."""

    def __init__(self, message: str, *option: str) -> None:
        super().__init__(printable(f'{message} {shlex.join(option)}'.strip()))
        self.option = option
