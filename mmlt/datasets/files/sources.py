"""Find the label files of a data folder."""

import re
from pathlib import Path

from ...errors import UsageError
from .ambiguous import Ambiguous
from .class_folders import Place
from .columns import Known
from .finder import Finder
from .label_file import LabelFile, read_label_file, split_of_file
from .label_table import TABLE_SUFFIXES, is_named_for_labels
from .limits import MAX_CLASSES
from .names import name_key, normal_name, some, whole_number
from .tables import open_text

CLASS_NAME_FILES = ('classes.txt', 'class_names.txt', 'classnames.txt')
_OUR_PREDICTIONS = ['image', 'class', 'confidence', 'unknown']


def label_files(finder: Finder, places: dict[str, Place], label: str | None, group: str | None) -> list[LabelFile]:
    tree = finder.tree
    paths = [Path(path) for path in tree.others if path.lower().endswith(TABLE_SUFFIXES)]
    paths = [path for path in paths if not _is_other_file(path, finder) and path.is_file()]
    splits = {path: split_of_file(path, tree.root) or _split_beside(path, finder, places) for path in paths}
    files: list[LabelFile] = []
    folders = {place.name for place in set(places.values()) if place.split == 'train'}
    known = Known(classes=frozenset(map(name_key, filter(None, folders))))
    for path in sorted(paths, key=lambda path: splits[path] != 'train'):
        is_scored = splits[path] not in (None, 'train')
        file = read_label_file(path, finder, splits[path], label, group, known if is_scored else None)
        if file is None and _is_failed_export(path):
            name = tree.relative(str(path))
            raise Ambiguous(f'{path} has no rows. Save it again, or go without it with', '--exclude', name)
        if file and file.entries and file.titles[:4] != _OUR_PREDICTIONS and not _is_note_on_a_class(file, places):
            files.append(file)
            if file.split == 'train' and file.how:
                known = Known(known.titles | {file.guess} if file.guess else known.titles, frozenset(file.class_keys()))
    _demote_side_tables(files)
    return _without_placeholders(files, places)


def _is_other_file(path: Path, finder: Finder) -> bool:
    """Class names, predictions, or a caption or boxes for the one image of the same name."""
    if path.name.lower() in CLASS_NAME_FILES or re.search('submission|prediction', path.stem, re.IGNORECASE):
        return True
    return finder.has_stem(path.stem) and not is_named_for_labels(path)


def _is_failed_export(path: Path) -> bool:
    """Storage folders must not quietly stand in for a ``labels.csv`` that came out empty."""
    if path.stem.lower() not in ('train', 'labels') or path.suffix.lower() not in ('.csv', '.tsv', '.jsonl'):
        return False
    return path.stat().st_size < 4096 and len(path.read_bytes().strip().splitlines()) < 2


def _is_note_on_a_class(file: LabelFile, places: dict[str, Place]) -> bool:
    """A file such as ``cat/cat_boxes.txt``, whose columns could otherwise be taken for classes."""
    folders = {places[entry.path].name for entry in file.entries if entry.path in places}
    return folders == {file.path.parent.name} and bool(file.doubt) and not is_named_for_labels(file.path)


def _demote_side_tables(files: list[LabelFile]) -> None:
    """A table of ages and sites gives no classes where another file plainly does."""
    labelled = [file for file in files if len(file.class_keys()) > 1]
    plain = [file for file in labelled if not file.guess] or [file for file in labelled if file.split == 'train']
    classes = set().union(*(file.class_keys() for file in plain))
    for file in files:
        if plain and file not in plain and (file.doubt or file.guess):
            is_feature = any(file.guess in other.titles and file.guess != other.guess for other in plain)
            # Training's own table is never passed over for that of another split.
            is_main = file.split == 'train' and not any(other.split in (None, 'train') for other in plain)
            if not is_main and (is_feature or classes.isdisjoint(file.class_keys())):
                file.drop_classes()
        if file.doubt:
            raise file.doubt


def _split_beside(path: Path, finder: Finder, places: dict[str, Place]) -> str | None:
    """That of the images in the file's own folder, such as ``seg_train``."""
    folder = finder.tree.top
    for part in path.parent.relative_to(finder.tree.root).parts:
        if part not in folder.folders:
            return None
        folder = folder.folders[part]
    if not folder.images:
        return None
    return places[folder.images[0]].split if folder is not finder.tree.top else None


def _without_placeholders(files: list[LabelFile], places: dict[str, Place]) -> list[LabelFile]:
    """A file that gives every test image one class is a form to fill in, where real labels stand beside it."""
    constant = [file for file in files if file.split not in ('train', 'val') and len(file.class_keys()) == 1]
    listed = {entry.path for file in constant for entry in file.entries}
    other_classes = {place.name for path, place in places.items() if path not in listed} - {None}
    if len(other_classes) > 1 or any(len(file.class_keys()) > 1 for file in files):
        for file in constant:
            if file.split is None and not file.has_groups:
                file.entries = []
            file.drop_classes()
    return [file for file in files if file.entries]


def check_options(files: list[LabelFile], root: str, label: str | None, group: str | None) -> None:
    columns = '; '.join(f'{file.path.name} has {some(file.titles, 20)}' for file in files[:5])
    for option, title, is_met in (
        ('--label', label, any(file.how for file in files)),
        ('--group', group, any(file.has_groups for file in files)),
    ):
        if title and not is_met:
            remedy = f'Name one that there is: {columns}' if files else f'It has no table of images, so drop {option}.'
            raise UsageError(f'{option} {title}: {root} has no such column. {remedy}')


def listed_classes(folders: list[Path], finder: Finder) -> tuple[Path | None, dict[str, str]]:
    """The first ``classes.txt``, and the name that it gives to each number."""
    paths = [folder / name for folder in folders for name in CLASS_NAME_FILES]
    path = next((path for path in paths if path.is_file() and not finder.tree.excludes(str(path))), None)
    if path is None:
        return None, {}
    with open_text(path) as file:
        lines = [normal_name(line.strip()) for line in file if line.strip()]
    pairs = [line.split(None, 1) for line in lines]
    numbers = [whole_number(pair[0]) if len(pair) == 2 else None for pair in pairs]
    if numbers in (list(range(len(lines))), list(range(1, len(lines) + 1))):
        names = {str(number): name for number, (_, name) in zip(numbers, pairs)}
    else:
        names = {str(number): name for number, name in enumerate(lines)}
    if not 0 < len(set(map(name_key, names.values()))) == len(names) <= MAX_CLASSES:
        raise UsageError(f'{path} must name each class once, one a line, and at most {MAX_CLASSES:,}')
    return path, names
