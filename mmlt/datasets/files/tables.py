"""Text files as rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from ...errors import UsageError
from .limits import MAX_CLASSES, MAX_ROWS

#: A line number and its cells.
Record = tuple[int, list[str]]
DELIMITERS = ('\t', ';', ',', '|')
#: Lists with spaces between their cells, whose paths may hold spaces too.
SPACED = {
    'path label': lambda line: line.rsplit(None, 1),
    'label path': lambda line: line.split(None, 1),
    'words': str.split,
    'path': lambda line: [line],
}


@dataclass
class Rows:
    """Images with their label and the line that gave them."""

    source: str = ''
    paths: list[str] = field(default_factory=list)
    classes: list[int] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def add(self, path: str, image_class: int, line: int) -> None:
        self.paths.append(path.replace('\\', '/'))
        self.classes.append(image_class)
        self.lines.append(line)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    with path.open('rb') as raw:
        if sum(block.count(b'\n') for block in iter(lambda: raw.read(1 << 20), b'')) > MAX_ROWS:
            raise UsageError(f'{path} has more than {MAX_ROWS:,} rows, the most that mmlt reads. Use a part.')
    try:
        with path.open(encoding='utf-8-sig') as file:
            yield file
    except UnicodeDecodeError as error:
        raise UsageError(f'{path} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel).') from error


def read_list(path: Path, num_classes: int = MAX_CLASSES) -> Rows:
    """A benchmark's ``path label`` list, whose form is known."""
    rows = Rows(str(path))
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            parts = line.strip().rsplit(None, 1)
            if not parts:
                continue
            if len(parts) != 2 or not parts[1].removeprefix('-').isdecimal() or '\0' in line:
                raise UsageError(
                    f'{path}, line {number}: expected "path label" with a whole number as the label, '
                    f'but found {line.strip()[:80]!r}.'
                )
            label = int(parts[1])
            if not 0 <= label < num_classes:
                raise UsageError(f'{path}, line {number}: label {label} is outside 0 to {num_classes - 1}')
            rows.add(parts[0], label, number)
    return rows


def read_records(path: Path, form: str | None = None) -> list[Record]:
    """The rows that are not blank. ``form`` is one of ``DELIMITERS`` or ``SPACED``; by default, the likeliest."""
    with open_text(path) as file:
        lines = [line if line.endswith('\n') else f'{line}\n' for line in file]
    form = form or delimiters_by_fit(lines[:200])[0]
    for number, line in enumerate(lines, 1):
        if '\0' in line:
            raise UsageError(f'{path}, line {number}: it holds a NUL character. Save the file as UTF-8 text.')
    if form in SPACED:
        return split_lines(lines, form)
    records, start = [], 0
    reader = csv.reader(lines, delimiter=form, skipinitialspace=True)
    try:
        for cells in reader:
            if any('\n' in cell for cell in cells):
                # Only a quote that is closed as it should be may run over lines.
                list(csv.reader(lines[start : reader.line_num], delimiter=form, skipinitialspace=True, strict=True))
            records.append((start + 1, cells))
            start = reader.line_num
    except csv.Error as error:
        raise unclosed_quote(f'{path}, line {start + 1}') from error
    return _tidy(records)


def unclosed_quote(where: str) -> UsageError:
    return UsageError(f'{where}: a quote is not closed, so later rows would be lost. Close or remove it.')


def split_lines(lines: Sequence[str], form: str) -> list[Record]:
    """Each line on its own, so that a fault in one spoils no other."""

    def cells(line: str) -> list[str]:
        if form in SPACED:
            return [cell.strip('"') for cell in SPACED[form](line.strip())]
        return next(csv.reader([line[: csv.field_size_limit()]], delimiter=form, skipinitialspace=True))

    return _tidy([(number, cells(line)) for number, line in enumerate(lines, 1)])


def _tidy(records: list[Record]) -> list[Record]:
    stripped = ((number, [cell.strip() for cell in cells]) for number, cells in records)
    return [(number, cells) for number, cells in stripped if any(cells) and cells[0].lower()[:4] != 'sep=']


def delimiters_by_fit(lines: Sequence[str]) -> list[str]:
    """First the one that Excel's ``sep=`` line names, or that cuts the most lines into equally many cells."""
    if lines and (named := re.match(r'"?sep=(.)', lines[0], re.IGNORECASE)) and named[1] not in '"\r':
        return [named[1]]

    def fit(delimiter: str) -> int:
        widths = Counter(len(cells) for _, cells in split_lines(lines, delimiter) if len(cells) > 1)
        return max(widths.values(), default=0)

    fits = {delimiter: fit(delimiter) for delimiter in DELIMITERS}
    return sorted(filter(fits.get, fits), key=lambda delimiter: -fits[delimiter]) or [',']
