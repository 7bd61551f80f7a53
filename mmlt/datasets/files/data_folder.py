"""A user's data folder: its splits and its classes."""

import os
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ...errors import UsageError
from .hold_out import hold_out
from .images import files_below, is_image_name, visible_entries
from .limits import MAX_CLASSES, MAX_ROWS
from .listing import Listing
from .tables import Rows, open_text, read_list, read_table

SPLITS = ('train', 'val', 'test')
_SPLIT_NAMES = {**{split: split for split in SPLITS}, 'valid': 'val', 'validation': 'val'}
_TABLE_SUFFIXES = ('.csv', '.tsv', '.txt')
_CLASS_NAMES_FILE = 'classes.txt'


def normal_name(name: str) -> str:
    """macOS stores accents apart from their letters."""
    return unicodedata.normalize('NFC', name)


class DataFolder:
    """Class folders, ``path label`` lists or CSV tables, split or not. ``docs/data.md`` has the layouts.

    Args:
        classes: the class names in label order. By default, those of all the splits together, sorted.
    """

    def __init__(self, root: str | Path, classes: Sequence[str] | None = None) -> None:
        root = Path(root).expanduser()
        if not root.exists():
            raise UsageError(f'There is no data at {root}. Name a folder of class folders, lists or CSV files.')
        self.root = root if root.is_dir() else root.parent
        self.sources = self._find_sources() if root.is_dir() else {'train': root}
        #: Files that are neither hidden nor in the data: not images, or outside every class folder.
        self.skipped: list[str] = []
        #: How many images ``split`` held out, where the data has no split of its own.
        self.held_out = 0
        self._given_classes = classes
        self._tables: dict[str, Rows] = {}

    @property
    def has_own_validation(self) -> bool:
        """Whether anything may be chosen on ``val``, because the score comes from other images."""
        return {'val', 'test'} <= self.sources.keys()

    @cached_property
    def classes(self) -> tuple[str, ...]:
        if self._given_classes is not None:
            return tuple(self._given_classes)
        if self._listed_names is not None:
            return self._listed_names
        found = set().union(*map(self._classes_of, self.sources))
        numbers = [label for label in found if isinstance(label, int)]
        if numbers and len(numbers) < len(found):
            raise UsageError(
                f'{self.root} gives numbers as labels in one split and names in another. '
                f'Add a {_CLASS_NAMES_FILE} with the name of each label, one a line.'
            )
        if len(found) > MAX_CLASSES:
            raise UsageError(f'{self.root} has {len(found):,} classes; the limit is {MAX_CLASSES:,}')
        return tuple(map(str, range(max(numbers) + 1))) if numbers else tuple(sorted(found))

    def split(self, name: str) -> Listing:
        """``train``, ``val`` or ``test``. Either of the last two stands in for the other."""
        evaluation = [split for split in ('val', 'test') if split in self.sources]
        if name in self.sources and evaluation:
            return self.stored(name)
        if name == 'train' and evaluation:
            raise UsageError(f'{self.root} has no train folder, train.csv or train.txt')
        if evaluation:
            return self.stored(evaluation[0])
        everything = self.stored('train')
        held = hold_out(everything)
        if not held.any():
            raise UsageError(f'No class in {self.root} has two images, so none can be held out. Add images.')
        self.held_out = int(held.sum())
        return everything.subset(~held if name == 'train' else held)

    def stored(self, name: str) -> Listing:
        """A split as it is on disk, with nothing held out."""
        source = self.sources[name]
        rows = self._folder_rows(source) if source.is_dir() else self._table(name)
        if not rows.paths:
            raise UsageError(f'{source} holds no labelled images. Give each class a folder, or each image a row.')
        label_of: dict[str | int, int] = {name: label for label, name in enumerate(self.classes)}
        label_of.update({label: label for label in range(len(self.classes))})
        labels = [label_of.get(key, -1) for key in rows.classes]
        paths = rows.paths if source.is_dir() else self._locate(rows.paths, name)
        listing = Listing(paths, labels, rows.source, rows.lines)
        if -1 in labels:
            row = labels.index(-1)
            raise UsageError(
                f'{listing.listed_at(row) or paths[row]}: class {rows.classes[row]!r} is not among the '
                f'{len(self.classes)} classes, which start {list(self.classes[:3])}. Correct or remove it.'
            )
        return listing

    def _find_sources(self) -> dict[str, Path]:
        entries = [Path(entry.path) for entry in visible_entries(self.root)]
        folders = [entry for entry in entries if entry.is_dir()]
        tables = [
            entry
            for entry in entries
            if entry.suffix.lower() in _TABLE_SUFFIXES and entry.name != _CLASS_NAMES_FILE and entry.is_file()
        ]
        sources = {}
        for split in SPLITS:
            # Beside a table, a folder of the same name only holds its images.
            found = [table for table in tables if _SPLIT_NAMES.get(table.stem.lower()) == split] or [
                folder for folder in folders if _SPLIT_NAMES.get(folder.name.lower()) == split
            ]
            if found:
                sources[split] = self._only(found)
        others = [folder.name for folder in folders if folder.name.lower() not in _SPLIT_NAMES]
        if sources and 'train' not in sources and others and all(s.is_dir() for s in sources.values()):
            raise UsageError(
                f'{self.root} has {", ".join(s.name for s in sources.values())} beside {others[0]}, but no '
                'train. Put the training classes in a folder named train.'
            )
        if sources:
            return sources
        # Of text files, only one that says so is taken for a list, and not a README.
        tables = [t for t in tables if t.suffix.lower() != '.txt' or t.stem.lower() in ('labels', 'list')]
        return {'train': self._only(tables) if tables else self.root}

    @staticmethod
    def _only(candidates: list[Path]) -> Path:
        if len(candidates) > 1:
            raise UsageError(
                f'Cannot tell whether {candidates[0]} or {candidates[1]} has the labels. Keep one for each '
                'of train, val and test, or name the one file that lists all the images.'
            )
        return candidates[0]

    @cached_property
    def _listed_names(self) -> tuple[str, ...] | None:
        path = self.root / _CLASS_NAMES_FILE
        if not path.is_file():
            return None
        with open_text(path) as file:
            names = tuple(normal_name(line.strip()) for line in file if line.strip())
        if not 0 < len(set(names)) == len(names) <= MAX_CLASSES:
            raise UsageError(f'{path} must name each class once, one a line, and at most {MAX_CLASSES:,}')
        return names

    def _classes_of(self, split: str) -> set:
        source = self.sources[split]
        if source.is_dir():
            return {normal_name(entry.name) for entry in visible_entries(source) if entry.is_dir()}
        return set(self._table(split).classes)

    def _table(self, split: str) -> Rows:
        if split not in self._tables:
            source = self.sources[split]
            is_list = source.suffix.lower() == '.txt'
            rows = read_list(source) if is_list else read_table(source)
            if not is_list:
                rows.classes = [normal_name(name) for name in rows.classes]
            elif names := self._listed_names:
                rows.classes = [names[label] if label < len(names) else label for label in rows.classes]
            self._tables[split] = rows
        return self._tables[split]

    def _folder_rows(self, folder: Path) -> Rows:
        rows = Rows()
        for entry in visible_entries(folder):
            if not entry.is_dir():
                if entry.name != _CLASS_NAMES_FILE:
                    self.skipped.append(entry.path)
                continue
            files = list(files_below(entry.path))
            images = [path for path in files if is_image_name(path)]
            self.skipped += [path for path in files if not is_image_name(path)]
            rows.paths += images
            rows.classes += [normal_name(entry.name)] * len(images)
            if len(rows.paths) > MAX_ROWS:
                raise UsageError(f'{folder} has more than {MAX_ROWS:,} images, the most that mmlt reads')
        return rows

    def _locate(self, paths: list[str], split: str) -> list[str]:
        """Paths start from the data folder, the split's own folder or ``images``, whichever has them."""
        bases = [self.root, self.root / self.sources[split].stem, self.root / 'images']
        base = max(bases, key=lambda folder: sum(os.path.lexists(folder / path) for path in paths[:20]))
        return [path if os.path.isabs(path) else f'{base}/{path}' for path in paths]  # noqa: PTH117
