"""Open a data folder for a run that starts from another run's weights."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ...errors import UsageError
from ...host.safe_loading import read_record
from ...record import RunRecord
from .data_folder import DataFolder
from .layout import Source
from .opening import open_folder


def open_after(
    first_stage: str, source: Source, classes: Sequence[str] | None, skip_bad: bool, class_pairs: str | None
) -> DataFolder:
    """The same classes keep their labels, and nothing that the first stage was trained on is held out."""
    fresh, record = open_folder(source, classes, skip_bad, class_pairs), read_record(first_stage)
    if not record.version:
        return fresh
    has_same_classes = not classes and set(fresh.classes) == set(record.classes)
    has_same_images = np.isin(fresh.split('train').digests, np.append(record.trained, record.held_out)).all()
    if has_same_classes and (has_same_images or record.version == 1):
        with suppress(UsageError):  # format 1 can tell only from its counts that these are other images
            return open_folder(source, classes, skip_bad, class_pairs, first_stage)
    names = record.classes if has_same_classes else fresh.classes
    carried = RunRecord(classes=names, trained=record.trained, decoding=fresh.decoding)
    return DataFolder(fresh.layout, classes, skip_bad, class_pairs, carried)
