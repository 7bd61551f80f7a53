"""The files below a data folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from ...errors import UsageError
from .images import is_image_name, refuse_loop, visible_entries
from .limits import MAX_ROWS

_INSPECT_FILES = {'problems.log', 'distribution.png', 'distribution.csv'}


@dataclass
class Folder:
    path: str
    images: list[str] = field(default_factory=list)
    #: Those with an image somewhere below.
    folders: dict[str, 'Folder'] = field(default_factory=dict)
    #: Those with nothing in them at all.
    empty: list[str] = field(default_factory=list)

    def all_images(self) -> list[str]:
        return [*self.images, *(path for folder in self.folders.values() for path in folder.all_images())]


def _is_run(folder: str) -> bool:
    """Whether mmlt or its host wrote this folder."""
    marks = ('last_checkpoint', 'vis_data')
    return folder.endswith('/work_dirs') or any(os.path.lexists(f'{folder}/{mark}') for mark in marks)


class Tree:
    """Absolute paths, without hidden files and mmlt's own output.

    Args:
        exclude: patterns for a name, or for a path from ``root``. A folder takes its contents with it.
        walk: whether to look at all.
    """

    def __init__(self, root: str, exclude: Sequence[str] = (), walk: bool = True) -> None:
        self.root = root
        self._patterns = [pattern.replace('\\', '/').removeprefix('./').rstrip('/') for pattern in exclude]
        self.images: list[str] = []
        self.others: list[str] = []
        self.excluded: list[str] = []
        self.visited: list[str] = []
        self.top = self._walk(root, ()) if walk else Folder(root)

    def relative(self, path: str) -> str:
        return path.removeprefix(f'{self.root}/')

    def excludes(self, path: str) -> bool:
        if not self._patterns:
            return False
        parts = self.relative(path).split('/')
        # A pattern may also start with the folder's own name, as the shell completes it.
        parts_from_above = [self.root.rpartition('/')[2], *parts]
        runs = ['/'.join(parts[start:end]) for end in range(len(parts) + 1) for start in range(end)]
        runs += ['/'.join(parts_from_above[: end + 2]) for end in range(len(parts))]
        patterns = [self.relative(pattern) for pattern in self._patterns]
        return any(
            run == pattern or (fnmatchcase(run, pattern) and ('/' in pattern or '/' not in run))
            for pattern in patterns
            for run in runs
        )

    def _walk(self, path: str, parents: tuple[str, ...]) -> Folder:
        parents = refuse_loop(path, parents)
        folder, entries = Folder(path), visible_entries(path)
        self.visited.append(path)
        if any(entry.name == 'problems.log' for entry in entries):
            entries = [entry for entry in entries if entry.name not in _INSPECT_FILES]
        for entry in entries:
            if not entry.is_dir():
                if self.excludes(entry.path):
                    self.excluded.append(entry.path)
                elif is_image_name(entry.name):
                    folder.images.append(entry.path)
                else:
                    self.others.append(entry.path)
            elif not _is_run(entry.path):
                below = self._walk(entry.path, parents)
                if below.images or below.folders:
                    folder.folders[entry.name] = below
                elif not visible_entries(entry.path) and not self.excludes(entry.path):
                    folder.empty.append(entry.name)
        self.images += folder.images
        if len(self.images) > MAX_ROWS:
            raise UsageError(f'{self.root} has more than {MAX_ROWS:,} images, the most that mmlt reads')
        return folder
