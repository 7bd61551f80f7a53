"""``mmlt predict``."""

import csv
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..analysis.model import find_run
from ..analysis.predictor import Predictor, images_in
from ..analysis.rare import find_rare
from ..analysis.target_shares import read_target_shares
from ..engine.checkpoint_files import replacing
from ..errors import UsageError
from ..prior import shares
from ..progress import progress
from ..text import printable, spreadsheet_text
from .runs import open_run

_COLUMNS_OF_OURS = 'image,class,confidence,unknown'


def predict(
    source: str,
    paths: Sequence[str],
    out: str,
    top: int,
    target_shares: str | None,
    rare: int | None,
    data: dict[str, Any],
) -> None:
    checkpoint, paths = (paths[0], paths[1:]) if paths[0].endswith('.pth') else (None, paths)
    file = _destination(out)
    if missing := [path for path in paths if not Path(path).expanduser().exists()]:
        raise UsageError(f'There is nothing at {missing[0]}. Name image files, or folders of them.')
    if not (total := sum(1 for _ in images_in(paths))):
        raise UsageError('There is no image to label. Name image files, or folders of them, after the run.')
    if rare is not None and (rare < 1 or target_shares):
        raise UsageError("--find-rare needs a number of 1 or more, and goes by the training set's shares alone")
    run = open_run(*find_run(source, checkpoint), data)
    predictor = Predictor(run)
    columns = predictor.columns(top)
    target = read_target_shares(Path(target_shares), run.classes) if target_shares else None
    outcomes: Any = progress(predictor.outcomes(images_in(paths)), 'Labelling', total)
    if rare:
        outcomes, target = find_rare(run, outcomes, rare), shares(run.counts)

    tally: Counter = Counter()
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as partial, partial.open('w', encoding='utf-8', errors='surrogateescape', newline='') as text:
        writer = csv.writer(text)
        writer.writerow(columns)
        for row in predictor.rows(outcomes, top, target):
            writer.writerow(map(_cell, row.values()))
            tally.update(rows=1, unknown=bool(row['unknown'] and not row['error']), unreadable=bool(row['error']))
    print(
        f'Wrote {printable(out)}: {tally["rows"]:,} images, {tally["unknown"]:,} of them unknown '
        f'and {tally["unreadable"]:,} unreadable'
    )


def _destination(out: str) -> Path:
    file = Path(out).expanduser()
    if file.suffix.lower() != '.csv' or file.is_dir():
        raise UsageError(f'--out must name a .csv file, not {out}')
    if file.is_file():
        with file.open('rb') as old:
            start = old.read(len(_COLUMNS_OF_OURS))
        if start and start != _COLUMNS_OF_OURS.encode():
            raise UsageError(f'{out} holds something other than predictions, such as labels. Name another file.')
    return file


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f'{value:.4f}' if isinstance(value, float) else spreadsheet_text(value or '')
