"""Stop at once on SIGTERM, and put the job back in Slurm's queue when it is warned (SIGUSR1) or pre-empted."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmengine.dist import is_main_process
from mmengine.logging import MMLogger

_SIGNALS = [getattr(signal, name) for name in ('SIGTERM', 'SIGUSR1') if hasattr(signal, name)]


def was_requeued() -> bool:
    return int(os.environ.get('SLURM_RESTART_COUNT', 0)) > 0


def slurm_job() -> str | None:
    """This job alone. One task of an array has the array's id, which names all of them."""
    if 'SLURM_ARRAY_TASK_ID' in os.environ:
        return '{SLURM_ARRAY_JOB_ID}_{SLURM_ARRAY_TASK_ID}'.format_map(os.environ)
    return os.environ.get('SLURM_JOB_ID')


def _slurm(*command: str) -> str:
    try:
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout
    except OSError as error:  # a container may have the job's variables without Slurm's commands
        MMLogger.get_current_instance().warning(f'The job cannot requeue itself: {error}')
        return ''


def _is_preempted(job: str) -> bool:
    """Whether it is in its grace time. Before 24.05, Slurm does not requeue a job that ends in that time."""
    fields = _slurm('squeue', '--noheader', f'--jobs={job}', '--Format=State,Requeue,PreemptTime').split()
    return fields[:2] == ['RUNNING', '1'] and fields[2] not in ('N/A', 'None')


class Preemption:
    """The last checkpoint is always whole, so there is nothing to save on the way out."""

    def __init__(self) -> None:
        self._owner, self._job = os.getpid(), slurm_job()
        self._held_back: list[int] | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        on_main_thread = threading.current_thread() is threading.main_thread()
        previous = {number: signal.signal(number, self._stop) for number in _SIGNALS if on_main_thread}
        try:
            yield
        except Exception:
            self._requeue(warned=False)  # pre-emption's signal may have reached a worker or another rank first
            raise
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

    def _requeue(self, warned: bool) -> None:
        if self._job is not None and (warned or _is_preempted(self._job)):
            _slurm('scontrol', 'requeue', self._job)

    def _stop(self, number: int, frame: Any = None) -> None:
        is_owner, warned = os.getpid() == self._owner, self._job is not None and number != signal.SIGTERM
        # A rank or worker that left first would end the job before rank 0 could requeue it.
        if warned and not (is_owner and is_main_process()):
            return
        if self._held_back is not None:
            self._held_back.append(number)
            return
        if is_owner:
            name = signal.Signals(number).name
            MMLogger.get_current_instance().info(f'Stopping on {name}. --resume carries on from here.')
            self._requeue(warned)
        # No unwinding: it could wait for ranks that have already gone.
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
