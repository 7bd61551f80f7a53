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
    for row, (line, cells) in enumerate(read_records(path)):
        name, amount = normal_name(cells[0]), _number(cells[1]) if len(cells) > 1 else math.nan
        if row == 0 and name not in label_of and math.isnan(amount):
            continue
        if name not in label_of or not math.isnan(amounts[label_of[name]]):
            raise UsageError(f'{path}, line {line}: {name!r} is repeated, or is not a class of the model')
        if not 0 <= amount < math.inf or any(cells[2:]):
            raise UsageError(f'{path}, line {line}: expected a class and one number such as 0.25, not {cells!r:.80}')
        amounts[label_of[name]] = amount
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
