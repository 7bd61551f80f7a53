"""Stop at once on SIGTERM, and put the job back in Slurm's queue on its warning signal, SIGUSR1."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmengine.dist import is_main_process
from mmengine.logging import print_log

_SIGNALS = [getattr(signal, name) for name in ('SIGTERM', 'SIGUSR1') if hasattr(signal, name)]


def was_requeued() -> bool:
    return int(os.environ.get('SLURM_RESTART_COUNT', 0)) > 0


class Preemption:
    """The last checkpoint is always whole, so there is nothing to save on the way out."""

    def __init__(self) -> None:
        self._owner = os.getpid()
        self._held_back: list[int] | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        on_main_thread = threading.current_thread() is threading.main_thread()
        previous = {number: signal.signal(number, self._stop) for number in _SIGNALS if on_main_thread}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """Let a save finish first."""
        received: list[int] = []
        self._held_back = received
        try:
            yield
        finally:
            self._held_back = None
        for number in received:
            self._stop(number)

    def _stop(self, number: int, frame: Any = None) -> None:
        job = os.environ.get('SLURM_JOB_ID')
        requeue = job is not None and number != signal.SIGTERM
        # A rank or worker that left first would end the job before rank 0 could requeue it.
        if requeue and not (os.getpid() == self._owner and is_main_process()):
            return
        if self._held_back is not None:
            self._held_back.append(number)
            return
        if os.getpid() == self._owner:
            print_log(f'Stopping on {signal.Signals(number).name}. --resume carries on from here.', 'current')
        if requeue:
            subprocess.run(['scontrol', 'requeue', str(job)], check=False)
        # No unwinding: it could wait for ranks that have already gone.
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
