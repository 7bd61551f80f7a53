"""Read the class shares expected in use."""

import math
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..datasets.files.classes import Names
from ..datasets.files.names import some, squashed
from ..datasets.files.tables import Record, read_records
from ..errors import UsageError
from ..prior import shares
from ..text import printable

_AMOUNT_TITLES = ('share', 'shares', 'count', 'counts', 'percent', 'fraction', 'proportion', 'frequency', 'weight', 'n')
_SHOWN = 20
_SPACES = re.compile(r"(?<=\d)[\s'’](?=\d{3}\b)")


def read_target_shares(path: Path, classes: Sequence[str]) -> np.ndarray:
    """A CSV file of class and share, with or without a header. Counts and per cents do as well as fractions."""
    names = Names(classes)
    cells_of: dict[int, tuple[int, str]] = {}
    for line, name, text in _rows(path, names):
        label = names.find(name)
        if label < 0 and squashed(name) in ('total', 'sum'):
            continue
        if label < 0 or label in cells_of:
            raise UsageError(f'{path}, line {line}: {name!r} is repeated, or is not a class of the model')
        cells_of[label] = line, text
    if lacking := [repr(name) for label, name in enumerate(classes) if label not in cells_of]:
        raise UsageError(f'{path} has no row for {some(lacking)}. Add one, with 0 if unused.')
    amounts = _amounts(path, [cells_of[label] for label in range(len(classes))])
    if not amounts.any():
        raise UsageError(f'{path} gives every class a share of 0')
    target = shares(amounts)
    as_read = [f'{name} {share * 100:.3g}%' for name, share in zip(classes, target)]
    print(printable(f'Target shares, as read from {path}: {some(as_read, _SHOWN)}'), file=sys.stderr)
    return target


def _rows(path: Path, names: Names) -> list[tuple[int, str, str]]:
    """The line, class and amount of each row. The class column is the one that names the most classes."""
    records = [record for record in read_records(path) if record[1][0][:1] != '#' or names.find(record[1][0]) >= 0]
    if not records:
        return []
    width = max(len(cells) for _, cells in records)
    records = [(line, cells + [''] * (width - len(cells))) for line, cells in records]
    titled = {index for _, cells in records[:10] for index, cell in enumerate(cells) if squashed(cell) == 'class'}
    known = [{names.find(cells[index]) for _, cells in records} - {-1} for index in range(width)]
    column = max(range(width), key=lambda index: (len(known[index]), index in titled))
    start = next((row for row, (_, cells) in enumerate(records) if _is_row(cells, column, names)), 0)
    titles = records[start - 1][1] if start and sum(map(bool, records[start - 1][1])) > 1 else []
    records = records[start:]
    amount = _amount_column(path, records, titles, column)
    for line, cells in records:
        if any(
            cell and index not in (column, amount) and not (titles and (titles[index] or index < column))
            for index, cell in enumerate(cells)
        ):
            raise _not_a_row(path, line, cells)
    return [(line, cells[column], cells[amount]) for line, cells in records]


def _is_row(cells: list[str], column: int, names: Names) -> bool:
    has_number = any(_readings(cell) for index, cell in enumerate(cells) if index != column)
    return names.find(cells[column]) >= 0 or (has_number and sum(map(bool, cells)) == 2 and bool(cells[column]))


def _amount_column(path: Path, records: list[Record], titles: list[str], column: int) -> int:
    for usual in _AMOUNT_TITLES:
        if usual in (found := list(map(squashed, titles))):
            return found.index(usual)
    line, first = records[0]
    numeric = [index for index, cell in enumerate(first) if index != column and _readings(cell)]
    numeric = [index for index in numeric if not titles or titles[index]] or numeric
    if len(numeric) != 1:
        raise _not_a_row(path, line, first)
    return numeric[0]


def _not_a_row(path: Path, line: int, cells: list[str] | str) -> UsageError:
    return UsageError(
        f'{path}, line {line}: expected the header "class,share", or a class and a number such as 0.25, '
        f'not {cells!r:.80}'
    )


def _readings(text: str) -> dict[str, float]:
    """What a number is worth with each decimal mark that it allows."""
    digits = _SPACES.sub('', text.removesuffix('%').strip())
    found = {}
    for mark, thousands in ('.,', ',.'):
        whole = rf'[0-9]*|[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+'
        if re.fullmatch(rf'\+?(?=.?[0-9])(?:{whole})(?:[{mark}][0-9]*)?(?:[eE][+-]?[0-9]+)?', digits):
            found[mark] = float(digits.replace(thousands, '').replace(mark, '.')) / (100 if text.endswith('%') else 1)
    return {mark: value for mark, value in found.items() if value < math.inf}


def _amounts(path: Path, cells: list[tuple[int, str]]) -> np.ndarray:
    """One decimal mark serves the whole file. Where either would, they must give the same shares."""
    readings = [_readings(text) for _, text in cells]
    marks = {'.', ','}
    for (line, text), found in sorted(zip(cells, readings), key=lambda pair: pair[0]):
        marks &= found.keys()
        if not marks:
            raise _not_a_row(path, line, text)
    first, *other = (np.array([found[mark] for found in readings]) for mark in sorted(marks))
    if other and first.any() and not np.allclose(shares(first), shares(other[0]), rtol=1e-9, atol=0):
        line, text = cells[int(np.argmax(first != other[0]))]
        raise UsageError(
            f'{path}, line {line}: {text} is ambiguous: it may be {min(_readings(text).values()):g} or '
            f'{max(_readings(text).values()):g}. Write the numbers with no thousands separator, or with two decimals.'
        )
    in_per_cent = {text.endswith('%') for (_, text), amount in zip(cells, first) if amount}
    if len(in_per_cent) > 1 and not math.isclose(first.sum(), 1, abs_tol=0.02):
        raise UsageError(f'{path} has a % sign on some numbers only. Write them all the same way.')
    return first
