"""A work folder holds one run. ``run.json`` gives its id and its config, and earlier runs lie whole in ``earlier/``."""

import json
import re
import shutil
import time
import zipfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path, PurePath
from typing import NamedTuple

import filelock
from mmengine import fileio

from ..errors import UsageError
from ..host.safe_loading import peek
from ..record import RunRecord
from .checkpoint_files import replacing

EARLIER = 'earlier'
_RUN_FILE, _POINTER, _LOCK = 'run.json', 'last_checkpoint', '.lock'
_PERIODIC = re.compile(r'(?:epoch|iter)_(\d+)\.pth')  # and so not a best or a published copy
_LOG_FOLDER = re.compile(r'\d{8}_\d{6}(_\d+)?')
_JOB_OUTPUT = ('.out', '.err', '.log')  # these may be the new job's
_SECONDS_FOR_LOCK = 6  # the workers of a killed run hold it for up to five


def numbered(stamp: str) -> Iterator[str]:
    """Names for the folders that begin in one second: the stamp, then ``stamp_2`` and so on."""
    yield stamp
    yield from (f'{stamp}_{number}' for number in count(2))


class _Saved(NamedTuple):
    run_id: str
    time: float
    step: int


def _saved(path: Path) -> _Saved:
    checkpoint = peek(path)
    meta, record = checkpoint.get('meta') or {}, RunRecord.of(checkpoint)
    when = record.saved_at or time.mktime(time.strptime(meta.get('time', '20000101_000000'), '%Y%m%d_%H%M%S'))
    return _Saved(record.run_id, when, meta.get('iter', 0))


class WorkFolder:
    """Finds, locks and moves the run in a folder.

    Args:
        out_dir: where ``CheckpointHook`` writes, if that is elsewhere. It may be on an object store.
    """

    def __init__(self, path: str | Path, out_dir: str | None = None) -> None:
        self.path = Path(path)
        self._store = out_dir if out_dir and '://' in out_dir else None
        self._out_dir = Path(out_dir) if out_dir and not self._store else self.path

    def _run(self) -> dict[str, str]:
        file = self.path / _RUN_FILE
        return json.loads(file.read_text(encoding='utf-8')) if file.is_file() else {}

    def mark(self, run_id: str, config_name: str) -> None:
        if self._run() != (run := {'id': run_id, 'config': config_name}):
            with replacing(self.path / _RUN_FILE) as partial:
                partial.write_text(json.dumps(run), encoding='utf-8')

    def point_to(self, checkpoint: Path) -> None:
        (self.path / _POINTER).write_text(str(checkpoint))

    def holds_a_run(self) -> bool:
        markers = (self.path / _RUN_FILE, self.path / _POINTER)
        return any(map(Path.is_file, markers)) or bool(self._periodic() or self._on_store())

    def is_home_of(self, run_id: str, checkpoint: str | None) -> bool:
        """Whether a run that is resumed from this checkpoint is the one that is here."""
        if run_id:
            return self._run().get('id') == run_id or checkpoint == self.newest_checkpoint()
        return checkpoint is None or '://' in checkpoint or Path(checkpoint).resolve().parent == self._out_dir.resolve()

    def config(self) -> Path | None:
        named = self.path / PurePath(self._run().get('config', '')).name
        found = [named] if named.is_file() else list(self.path.glob('*.py'))
        return found[0] if len(found) == 1 else None

    def _periodic(self) -> list[Path]:
        return [path for path in self._out_dir.glob('*.pth') if _PERIODIC.fullmatch(path.name)]

    def _on_store(self) -> list[str]:
        if self._store is None or not fileio.isdir(self._store):
            return []
        found = filter(None, map(_PERIODIC.fullmatch, fileio.list_dir_or_file(self._store, list_dir=False)))
        return [fileio.join_path(self._store, name[0]) for name in sorted(found, key=lambda name: int(name[1]))]

    def newest_checkpoint(self) -> str | None:
        """This run's latest whole checkpoint, by what the files hold and never by their times."""
        pointer = self.path / _POINTER
        named = pointer.read_text().strip() if pointer.is_file() else ''
        if self._store or '://' in named:
            return named if '://' in named else next(reversed(self._on_store()), None)
        found = self._periodic()
        last = self._out_dir / PurePath(named).name
        if not found and not last.is_file():  # a copied folder's pointer still leads into the original
            last = Path(named)
        whole = {path: _saved(path) for path in {*found, last} if path.is_file() and zipfile.is_zipfile(path)}
        if found and not whole:
            raise UsageError(f'No checkpoint in {self._out_dir} is whole. Remove them to start again.')
        latest = whole.get(last) or max(whole.values(), key=lambda saved: saved.time, default=None)
        run_id = self._run().get('id', latest and latest.run_id)
        own = {path: saved for path, saved in whole.items() if saved.run_id == run_id}
        # The pointer is behind after a kill. Older files with higher numbers are from before a restart.
        since = own[last].time if last in own else max((saved.time for saved in own.values()), default=0)
        current = [path for path, saved in own.items() if saved.time >= since]
        return str(max(current, key=lambda path: own[path].step)) if current else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system lifts the lock when its process ends, however that happens."""
        with ExitStack() as stack:
            try:
                with suppress(NotImplementedError):  # some cluster file systems have no locks
                    stack.enter_context(filelock.FileLock(self.path / _LOCK, timeout=_SECONDS_FOR_LOCK))
            except filelock.Timeout:
                raise UsageError(
                    f'Another run is using {self.path}. Wait for it to end, or name another folder with --work-dir.'
                ) from None
            yield

    def set_aside(self, in_use: Collection[Path] = ()) -> Path | None:
        """Move the run that is here into a new folder, and give that. Paths that are ``in_use`` stay."""
        if not self.holds_a_run():
            return None
        if self._on_store() or self.path.resolve() in {Path.cwd().resolve(), *in_use}:
            raise UsageError(
                f'{self._store or self.path} holds an earlier run, which cannot be moved aside from there. '
                'Name another folder with --work-dir, or add --resume.'
            )
        names = (self.path / EARLIER / name for name in numbered(time.strftime('%Y%m%d_%H%M%S')))
        aside = next(name for name in names if not name.exists())
        aside.mkdir(parents=True)
        config = self.config()
        for entry in sorted({*self.path.iterdir(), *self._out_dir.glob('*.pth')}):
            if entry.suffix == '.py' and entry != config:  # perhaps the user's own
                shutil.copy2(entry, aside)
            elif entry.resolve() not in in_use and _is_of_the_run(entry):
                shutil.move(entry, aside / entry.name)
        return aside


def _is_of_the_run(entry: Path) -> bool:
    if entry.is_dir():
        return bool(_LOG_FOLDER.fullmatch(entry.name))
    return entry.name != _LOCK and entry.suffix not in _JOB_OUTPUT
