"""Read the class shares expected in use."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..datasets.files.data_folder import normal_name
from ..datasets.files.tables import read_records
from ..errors import UsageError
from ..prior import shares


def read_target_shares(path: Path, classes: Sequence[str]) -> np.ndarray:
    """A CSV file of class and share, with or without a header. Counts and per cents do as well as fractions."""
    label_of = {name: label for label, name in enumerate(classes)}
    amounts = np.full(len(classes), np.nan)
    records = list(read_records(path))
    columns, width = (0, 1), 2
    titles = [cell.lower() for cell in records[0][1]] if records else []
    if {'class', 'share'} <= set(titles):
        columns, width, records = (titles.index('class'), titles.index('share')), len(titles), records[1:]
    for line, cells in records:
        name, text = ([*cells, *[''] * width][column] for column in columns)
        label, amount = label_of.get(normal_name(name)), _number(text)
        if not 0 <= amount < math.inf or any(cells[width:]):
            raise UsageError(
                f'{path}, line {line}: expected the header "class,share", or a class and a number such as 0.25, '
                f'not {cells!r:.80}'
            )
        if label is None or not math.isnan(amounts[label]):
            raise UsageError(f'{path}, line {line}: {name!r} is repeated, or is not a class of the model')
        amounts[label] = amount
    if np.isnan(amounts).any():
        raise UsageError(f'{path} has no row for {classes[np.isnan(amounts).argmax()]!r}. Add one, with 0 if unused.')
    if not amounts.any():
        raise UsageError(f'{path} gives every class a share of 0')
    return shares(amounts)


def _number(text: str) -> float:
    try:
        return float(text.removesuffix('%')) / (100 if text.endswith('%') else 1)
    except ValueError:
        return math.nan
