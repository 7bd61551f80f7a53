"""Read `path label` lists, and CSV tables of image and class name."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from ...errors import UsageError
from .images import is_image_name
from .limits import MAX_CLASSES, MAX_ROWS

_IMAGE_COLUMNS = {'image', 'img', 'path', 'file', 'filename', 'filepath', 'imagepath', 'imgpath', 'imagename'}
_CLASS_COLUMNS = {'class', 'classname', 'label', 'category', 'species', 'target'}


@dataclass
class Rows:
    """Images with their class (a name, or a number from a list) and the line that gave them."""

    source: str = ''
    paths: list[str] = field(default_factory=list)
    classes: list = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def add(self, path: str, image_class: str | int, line: int) -> None:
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
    rows = Rows(str(path))
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            parts = line.strip().rsplit(None, 1)
            if not parts:
                continue
            if len(parts) != 2 or not parts[1].removeprefix('-').isdecimal() or '\0' in line:
                raise UsageError(
                    f'{path}, line {number}: expected "path label" with a whole number as the label, '
                    f'but found {line.strip()[:80]!r}. For class names, use a CSV file.'
                )
            label = int(parts[1])
            if not 0 <= label < num_classes:
                raise UsageError(f'{path}, line {number}: label {label} is outside 0 to {num_classes - 1}')
            rows.add(parts[0], label, number)
    return rows


def read_table(path: Path) -> Rows:
    rows = Rows(str(path))
    records = read_records(path)
    number, first = next(records, (0, []))
    if not first:
        return rows
    has_header = not any(is_image_name(cell) for cell in first)
    image, name = _columns(first, has_header, f'{path}, line {number}')
    if not has_header:
        rows.add(first[image], first[name], number)
    for number, cells in records:
        if any(cells[len(first) :]) or len(cells) <= max(image, name) or not (cells[image] and cells[name]):
            raise UsageError(
                f'{path}, line {number}: expected an image and a class in {len(first)} columns, but found '
                f'{cells!r:.120}. Fill in what is missing, and quote any name that holds the separator.'
            )
        rows.add(cells[image], cells[name], number)
    return rows


def read_records(path: Path) -> Iterator[tuple[int, list[str]]]:
    with open_text(path) as file:
        first = next((line for line in file if line.strip()), ',')
        file.seek(0)
        try:
            delimiter = csv.Sniffer().sniff(first[:2000], delimiters=',;\t').delimiter
        except csv.Error as error:
            raise UsageError(
                f'{path} starts with {first.strip()[:80]!r}, not with columns. Start it with a header, '
                'separated by commas, semicolons or tabs.'
            ) from error
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        try:
            for record in reader:
                cells = [cell.strip() for cell in record]
                if '\0' in ''.join(cells):
                    raise csv.Error('it holds a NUL character')
                if any(cells):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise UsageError(f'{path}, line {reader.line_num}: {error}. Correct the line, and its quotes.') from error


def _columns(first: list[str], has_header: bool, where: str) -> tuple[int, int]:
    """The positions of the image column and the class column."""
    filled = [index for index, cell in enumerate(first) if cell]
    if has_header:
        titles = [re.sub(r'[\s_-]', '', cell.lower()) for cell in first]
        images = [index for index in filled if titles[index] in _IMAGE_COLUMNS]
        names = [index for index in filled if titles[index] in _CLASS_COLUMNS]
    else:
        images, names = [index for index in filled if is_image_name(first[index])], []
    if len(filled) == 2 and len(images + names) == 1:
        others = [index for index in filled if index not in images + names]
        images, names = images or others, names or others
    if len(images) != 1 or len(names) != 1:
        raise UsageError(
            f'{where}: cannot tell which of {first!r:.120} is the image and which the class. '
            'Start the file with a header that has one "image" column and one "class" column.'
        )
    return images[0], names[0]
