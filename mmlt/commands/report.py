"""``mmlt report``."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..analysis.model import find_run
from ..analysis.report.page import render
from ..analysis.report.summary import summarise
from ..errors import UsageError
from .runs import open_run


def report(sources: Sequence[str], out: str, data: dict[str, Any]) -> None:
    page = Path(out)
    if page.suffix.lower() not in ('.html', '.htm') or page.is_dir():
        raise UsageError(f'--out must name an .html file, not {out}')
    pending, runs = list(sources), []
    while pending:
        source = pending.pop(0)
        has_checkpoint = pending and pending[0].endswith('.pth') and not Path(pending[0]).is_dir()
        runs.append((Path(source).resolve(), find_run(source, pending.pop(0) if has_checkpoint else None)))
    page.parent.mkdir(parents=True, exist_ok=True)
    common = os.path.commonpath([path.parent for path, _ in runs])
    summaries = [summarise(str(path.relative_to(common)), open_run(*files, data)) for path, files in runs]
    page.write_text(render(summaries), encoding='utf-8', errors='backslashreplace')
    print(f'Wrote {page}')
