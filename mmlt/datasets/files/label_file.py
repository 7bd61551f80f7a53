"""A label file as entries: an image each, with its class, split and group."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from .ambiguous import Ambiguous
from .columns import SEVERAL, Columns, Known
from .faults import BAD_ROW, MISSING_IMAGE
from .finder import Finder
from .label_table import Table, TableReader, is_named_for_labels
from .names import MISSING_LABELS, SPLITS, name_key, normal_name, some, split_mentioned, split_named, whole_number
from .tables import unclosed_quote


@dataclass(slots=True)
class Entry:
    """One image. ``name`` is its class as written, or None where its source gives no classes."""

    path: str
    name: str | None
    split: str | None
    source: 'LabelFile | None' = None
    line: int = 0
    group: str = ''
    #: Why it cannot be used: a heading, and the particulars.
    fault: tuple[str, str] | None = None

    @property
    def where(self) -> str:
        return f'{self.source.path}, {self.source.unit} {self.line}: ' if self.source else ''


@dataclass(eq=False)
class LabelFile:
    """``how`` says where its classes come from, and is empty for a list of bare paths.

    ``guess`` is the title of a class column that has no usual name. ``doubt`` says that there are several such.
    """

    path: Path
    titles: list[str]
    split: str | None
    how: str = ''
    has_split_column: bool = False
    has_groups: bool = False
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    guess: str | None = None
    doubt: Ambiguous | None = None

    @property
    def unit(self) -> str:
        return 'entry' if self.path.suffix.lower() == '.json' else 'line'

    @property
    def is_list(self) -> bool:
        return self.path.suffix.lower() == '.txt'

    def drop_classes(self) -> None:
        self.how, self.guess, self.doubt = '', None, None
        for entry in self.entries:
            entry.name = None

    def class_keys(self) -> set[str]:
        return set(map(name_key, {entry.name or '' for entry in self.entries} - MISSING_LABELS))


def read_label_file(
    path: Path, finder: Finder, split: str | None, label: str | None, group: str | None, known: Known | None = None
) -> LabelFile | None:
    """None for a file that leads to no images."""
    table = TableReader(path, finder, split).read()
    if table is None:
        return None
    columns = Columns(table)
    chosen = columns.named_classes(label) if label else None
    groups = columns.take(group) if group else None
    splits = columns.splits()
    doubt = None
    if not label:
        try:
            chosen = columns.classes(_may_be_unique(table, split), known or Known())
        except Ambiguous as error:
            doubt = error
    how, names = chosen or ('', None)
    file = LabelFile(path, table.titles, split, how, splits is not None, groups is not None, notes=columns.notes)
    file.guess, file.doubt = columns.guess, doubt
    names = names and _tidy_names(names, table, file.is_list)
    for row, (line, _) in enumerate(table.records):
        entry = Entry('', names[row] if names else None, splits[row] if splits else split, file, line)
        entry.group = groups[row] if groups and groups[row] not in MISSING_LABELS else ''
        file.entries.append(entry)
    _find_images(file, table, finder)
    return file


def _may_be_unique(table: Table, split: str | None) -> bool:
    """Whether a column with no repeats may be the class, and not an id or a caption."""
    if split not in (None, 'train') or (not table.has_header and is_named_for_labels(table.path)):
        return True
    folders = {value.replace('\\', '/').rpartition('/')[0] for value in table.column(table.image)}
    return len(table.records) < 20 and (
        len(folders) == 1 or (not table.has_header and table.path.suffix.lower() != '.txt')
    )


def split_of_file(path: Path, root: str) -> str | None:
    """From its name, or else from the nearest folder that is named for a split."""
    parts = [path.stem, *reversed(path.parent.relative_to(root).parts)]
    return split_mentioned(parts[0]) or next(filter(None, map(split_named, parts[1:])), None)


def _tidy_names(names: list[str], table: Table, is_list: bool) -> list[str]:
    tidy = {name: normal_name(name) for name in set(names)}
    for name in tidy:
        if '\n' in name and table.path.suffix.lower() in ('.csv', '.tsv', '.txt'):
            raise unclosed_quote(f'{table.path}, line {table.records[names.index(name)][0]}')
        if is_list and whole_number(name) == -1:
            tidy[name] = ''  # as mmpretrain marks an image with no label
    # "cat, dog" is two labels where cat and dog are classes, and "tench, Tinca tinca" is one.
    keys = set(map(name_key, tidy))
    parts = {name: [part.strip(' \'"[]') for part in re.split('[,;|]', name)] for name in tidy}
    known = {name: [name_key(part) in keys for part in found] for name, found in parts.items() if len(found) > 1}
    if any(all(flags) and whole_number(name) is None for name, flags in known.items()):
        tidy.update({name: SEVERAL + tidy[name].removeprefix(SEVERAL) for name, flags in known.items() if any(flags)})
    return [tidy[name] for name in names]


def _find_images(file: LabelFile, table: Table, finder: Finder) -> None:
    values, width = table.column(table.image), len(table.titles)
    if table.has_header and Counter(len(cells) for _, cells in table.records).most_common(1)[0][0] == width:
        while width > table.image + 1 and not table.titles[width - 1] and not any(table.column(width - 1)[:20]):
            width -= 1
    rows_of = defaultdict(list)
    for row, entry in enumerate(file.entries):
        rows_of[entry.split].append(row)
    # A row of no known split is reported with the largest one.
    usual = max(rows_of.keys() & {*SPLITS, 'eval'}, key=lambda split: (len(rows_of[split]), split), default='train')
    for split, rows in rows_of.items():
        names = [file.entries[row].name for row in rows]
        for row, found in zip(
            rows, finder.find_all([values[row] for row in rows], str(file.path.parent), split, names)
        ):
            entry, cells = file.entries[row], table.records[row][1]
            entry.path = found[0] if len(found) == 1 else ''
            if any(cells[width:]):
                entry.fault = (
                    BAD_ROW,
                    f'{cells!r:.120} has more than {width} cells. Quote a name that holds the separator.',
                )
            elif len(found) > 1:
                entry.fault = BAD_ROW, f'{values[row]} may be {some(found, 3)}. Give its path, or use --exclude.'
            elif not found:
                entry.path = values[row] if values[row] and finder.tree.excludes(values[row]) else ''
                entry.fault = MISSING_IMAGE, f'there is no image {values[row][:200]!r}'
            elif split is not None and split not in (*SPLITS, 'eval'):
                entry.fault = BAD_ROW, f'its split is {split!r}, and not train, val or test'
            if split is not None and split not in (*SPLITS, 'eval'):
                entry.split = usual
    file.entries = [entry for entry in file.entries if not (entry.path and finder.tree.excludes(entry.path))]
