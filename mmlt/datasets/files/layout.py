"""Join label files and class folders into one entry for each image of each split."""

import os
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from ...errors import UsageError
from .ambiguous import Ambiguous
from .class_folders import ClassFolders, Place
from .columns import SEVERAL
from .faults import TWO_LABELS
from .finder import Finder
from .label_file import Entry, LabelFile, read_label_file
from .label_table import TABLE_SUFFIXES
from .names import MISSING_LABELS, SPLITS, is_storage, name_key, some, split_named
from .sources import check_options, label_files, listed_classes
from .tree import Tree

_LIST_FOLDERS = ('meta', 'annotations', 'labels', 'lists', 'splits')
_NOWHERE = Place(None, None)
# How plainly a source says that an image is in a split. For each split, the plainest sources alone count.
_FILE_NAMED, _FILE_HINTS, _FILE, _FOLDER_NAMED, _FOLDER_HINTS, _FOLDER = range(6)


class Source(NamedTuple):
    """The options that decide what is read."""

    path: str
    label: str | None = None
    group: str | None = None
    exclude: tuple[str, ...] = ()


class Layout:
    """``entries`` by split, as the data gives them: nothing is decoded or held out yet."""

    def __init__(self, source: Source) -> None:
        self.source, path = source, Path(source.path)
        if not path.exists():
            raise UsageError(f'There is no data at {path}. Name a folder of class folders, lists or CSV files.')
        self._label_lenders: dict[LabelFile | None, None] = {}
        self.notes: list[str] = []
        self.repeated: list[Entry] = []
        if path.is_dir():
            finder = self._look(path, True)
            self.files = label_files(finder, self.folders.places, source.label, source.group)
        else:
            finder, self.files = self._named_file(path)
        check_options(self.files, source.path, source.label, source.group)
        root = Path(self.tree.root)
        beside = [root, *(file.path.parent for file in self.files), root / 'meta']
        self.names_file, self.listed_names = listed_classes(beside, finder)
        self.entries = self._join()
        if not self.entries:
            raise self._nothing_labelled()
        used = {entry.source for entries in self.entries.values() for entry in entries} | self._label_lenders.keys()
        self.used_files = [file for file in self.files if file in used]
        if self.folders.doubt and not any(file.how for file in self.files):
            raise self.folders.doubt

    def _look(self, root: Path, walk: bool) -> Finder:
        self.tree = Tree(str(root), self.source.exclude, walk)
        self.folders = ClassFolders(self.tree.top)
        return Finder(self.tree, self.folders.places)

    def _named_file(self, path: Path) -> tuple[Finder, list[LabelFile]]:
        if path.suffix.lower() not in TABLE_SUFFIXES:
            raise UsageError(f'{path} is not read. {_what_to_save(path.suffix)}')
        # Its folder may be a home folder, so that is searched only where the paths do not lead to the images.
        searches = [(path.parent, False), (path.parent, True)]
        if path.parent.name.lower() in _LIST_FOLDERS:
            searches.append((path.parent.parent, True))
        for root, walk in searches:
            finder = self._look(root, walk)
            file = read_label_file(path, finder, None, self.source.label, self.source.group)
            if file and file.doubt:
                raise file.doubt
            if file and (walk or 2 * sum(bool(entry.path) for entry in file.entries) > len(file.entries)):
                return finder, [file]
        raise UsageError(
            f'No column of {path} leads to images. Give their paths, or put it in the folder that has them.'
        )

    @property
    def is_file(self) -> bool:
        return self.source.path != self.tree.root

    def _join(self) -> dict[str, list[Entry]]:
        claims = self._claims()
        labels = self._labels()
        groups = {entry.path: entry.group for file in self.files for entry in file.entries if entry.group}
        joined: dict[str, list[Entry]] = {}
        taken: set[str] = set()
        for (rank, split), claimed in sorted(claims.items(), key=lambda claim: (claim[0][0], claim[0][1] != 'train')):
            if split in joined:
                continue
            entries = [entry for entry in claimed if rank < _FILE or entry.path not in taken]
            entries = [self._completed(entry, split, labels, groups) for entry in entries]
            if any(entry.name is not None and entry.name not in MISSING_LABELS for entry in entries):
                joined[split] = self._once_each(entries)
            elif split == 'train' and entries and entries[0].source and entries[0].source.how:
                self._refuse_blank(entries[0].source)
            elif rank >= _FOLDER_NAMED and any(entry.name for entry in entries):
                joined[split] = entries
            # An unlabelled test set is set aside, and must not come back as training images.
            if split in joined or split != 'train':
                taken.update(entry.path for entry in entries if entry.path)
        if 'eval' in joined and (free := [split for split in ('val', 'test') if split not in joined]):
            joined[free[0]] = joined.pop('eval')
        if self.is_file and len(joined) == 1:
            return {'train': joined.popitem()[1]}
        self._refuse_folds(joined)
        return {split: joined[split] for split in SPLITS if split in joined}

    def _claims(self) -> dict[tuple[int, str], list[Entry]]:
        claims = defaultdict(list)
        places = self.folders.places
        for file in self.files:
            is_plain = split_named(file.path.stem) and file.path.stem.lower() != 'trainval'
            # Bare paths of no split may be a manifest, or a note on some images.
            is_note = not (file.how or self.is_file or file.path.stem.lower() in ('list', 'labels'))
            for entry in file.entries:
                if entry.split:
                    claims[_FILE_NAMED if is_plain else _FILE_HINTS, entry.split].append(entry)
                elif not is_note:
                    claims[_FILE, places.get(entry.path, _NOWHERE).split or 'train'].append(entry)
        if self.is_file:
            return claims
        for path, place in places.items():
            if place.name is not None:
                rank = _FOLDER if place.split is None else _FOLDER_NAMED if place.is_plain else _FOLDER_HINTS
                claims[rank, place.split or 'train'].append(Entry(path, place.name, place.split))
        return claims

    def _labels(self) -> dict[str, list[Entry]]:
        """For the images of lists of bare paths."""
        labels = defaultdict(list)
        if not all(file.how for file in self.files):
            for entry in (entry for file in self.files if file.class_keys() for entry in file.entries if entry.path):
                labels[entry.path].append(entry)
        self._table_classes = set().union(*(file.class_keys() for file in self.files))
        return labels

    def _completed(self, entry: Entry, split: str, labels: dict[str, list[Entry]], groups: dict[str, str]) -> Entry:
        name, fault = entry.name, entry.fault
        if name is None and entry.path in labels:
            first, *others = labels[entry.path]
            name, fault = first.name, fault or first.fault
            self._label_lenders[first.source] = None
            for other in others:
                fault = fault or self._conflict(first, other)
        elif name is None and entry.path:
            name = self._folder_name(entry.path)
        return Entry(entry.path, name, split, entry.source, entry.line, groups.get(entry.path, ''), fault)

    def _folder_name(self, path: str) -> str | None:
        """The class of a bare path. Beside a table of labels, a folder counts only if it is one of those."""
        above = [part for part in self.tree.relative(path).split('/')[-2::-1] if part]
        place = self.folders.places.get(path)
        name = next((part for part in above if not is_storage(part) or (place and part == place.name)), None)
        if name is None or (place and place.name is None):
            return None
        return name if not self._table_classes or name_key(name) in self._table_classes else None

    def _once_each(self, entries: list[Entry]) -> list[Entry]:
        first_of: dict[str, Entry] = {}
        kept = []
        for entry in entries:
            if entry.name and entry.name.startswith(SEVERAL):
                entry.fault = entry.fault or (TWO_LABELS, f'{entry.path} is {entry.name[1:]!r}')
            first = first_of.setdefault(entry.path, entry) if entry.path else entry
            if first is entry or entry.fault:
                kept.append(entry)
            elif (first.name or '') in MISSING_LABELS:
                first.name = entry.name
            elif conflict := self._conflict(first, entry):
                first.fault = first.fault or conflict
            elif first.source is entry.source:
                self.repeated.append(entry)
        return kept

    def _conflict(self, first: Entry, second: Entry) -> tuple[str, str] | None:
        if (second.name or '') in MISSING_LABELS or name_key(first.name or '') == name_key(second.name or ''):
            return None
        if first.source and second.source and first.source is not second.source:
            one, other = (self.tree.relative(str(source.path)) for source in (first.source, second.source))
            raise Ambiguous(
                f'Cannot tell whether {one} or {other} has the labels: {self.tree.relative(first.path)} is '
                f'{first.name} in one and {second.name} in the other. Leave one out, as with',
                *('--exclude', other),
            )
        return TWO_LABELS, f'{first.path} is {first.name} here, and {second.name} at {second.where[:-2]}'

    def _refuse_blank(self, file: LabelFile) -> None:
        """Its folders must not quietly stand in for labels that were lost."""
        if self.is_file or any(self.folders.places.get(entry.path, _NOWHERE).name for entry in file.entries):
            raise Ambiguous(
                f'{file.path} gives no image a class in its {file.how}. Fill it in, or go by the folders with',
                *('--exclude', self.tree.relative(str(file.path))),
            )

    def _refuse_folds(self, joined: dict[str, list[Entry]]) -> None:
        """``train1.txt``, ``test1.txt``, ``train2.txt`` and so on together put every image on both sides."""
        training = {entry.path for entry in joined.get('train', ()) if entry.path}
        for split in joined.keys() & {'val', 'test'}:
            files = list(dict.fromkeys(entry.source for entry in joined[split] if entry.source))
            shared = sum(entry.path in training for entry in joined[split])
            if len(files) > 1 and 2 * shared > len(joined[split]):
                names = [self.tree.relative(str(file.path)) for file in self.files if file.split]
                ending = files[0].path.stem[-1]
                others = [name for name in names if not Path(name).stem.endswith(ending)]
                raise Ambiguous(
                    f'{some(names, 8)} split the same images in several ways. Keep one file a split, as with',
                    *(part for name in others for part in ('--exclude', name)),
                )

    def _nothing_labelled(self) -> UsageError:
        unread = Counter(os.path.splitext(path)[1].lower() for path in self.tree.others)  # noqa: PTH122
        advice = _what_to_save(unread.most_common(1)[0][0]) if unread else ''
        if not self.tree.images and not self.files:
            return UsageError(f'{self.source.path} holds no images. Name the folder that has them. {advice}'.strip())
        tables = [self.tree.relative(path) for path in self.tree.others if path.lower().endswith(TABLE_SUFFIXES)]
        tried = f' No column of {some(tables)} gives both images and their classes.' if tables else f' {advice}'
        return UsageError(
            f'{self.source.path} holds no labelled images. Give each class a folder, or each image a row in a CSV '
            f'file.{tried.rstrip()}'
        )


def _what_to_save(suffix: str) -> str:
    if suffix.lower() in ('.npz', '.npy', '.h5', '.hdf5', '.mat', '.pt', '.pkl', '.parquet', '.arrow', '.tfrecord'):
        return 'Arrays are not read. Save each image as a PNG file, in a folder named for its class.'
    if suffix.lower() in ('.xlsx', '.xls', '.ods'):
        return 'Save the spreadsheet as a CSV file ("CSV UTF-8" in Excel).'
    if suffix.lower() in ('.zip', '.tar', '.gz', '.tgz', '.7z', '.rar'):
        return 'Unpack the archive first.'
    return 'mmlt reads JPEG, PNG and other common images, labelled by their folders or by a CSV, text or JSON file.'
