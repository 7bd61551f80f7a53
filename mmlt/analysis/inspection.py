"""What is in a data folder, and what is wrong with it."""

import hashlib
import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..datasets.files.data_folder import DataFolder
from ..datasets.files.images import read_image
from ..datasets.files.listing import Listing
from ..errors import UsageError
from ..progress import progress

_CHUNK = 128
UNREADABLE = 'Unreadable files'


@dataclass
class Inspection:
    classes: tuple[str, ...]
    counts: dict[str, np.ndarray]
    problems: dict[str, list[str]]


def _fingerprint(listing: Listing, index: int) -> bytes | str:
    """A digest of the file, or why it cannot be used."""
    path = listing.path(index)
    try:
        read_image(path, listed_at=listing.listed_at(index))
    except UsageError as error:
        return str(error)
    return hashlib.blake2b(Path(path).read_bytes(), digest_size=16).digest()


def _fingerprints(listing: Listing, split: str) -> list[bytes | str]:
    chunks = [range(start, min(start + _CHUNK, len(listing))) for start in range(0, len(listing), _CHUNK)]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
        done = threads.map(lambda chunk: [_fingerprint(listing, index) for index in chunk], chunks)
        return [result for chunk in progress(done, f'Reading {split}', len(chunks)) for result in chunk]


def inspect_folder(folder: DataFolder) -> Inspection:
    listings = {split: folder.stored(split) for split in folder.sources}
    counts = {split: np.bincount(part.labels, minlength=len(folder.classes)) for split, part in listings.items()}
    problems: dict[str, list[str]] = defaultdict(list)
    first_seen: dict[bytes, tuple[str, int]] = {}
    for split, listing in listings.items():
        for index, result in enumerate(_fingerprints(listing, split)):
            if isinstance(result, str):
                problems[UNREADABLE].append(result)
                continue
            other_split, other = first_seen.setdefault(result, (split, index))
            if other_split != split:
                problems['The same file in two splits'].append(
                    f'{listings[other_split].path(other)} ({other_split}) = {listing.path(index)} ({split})'
                )
            elif other != index:
                problems['Copies within a split'].append(f'{listing.path(other)} = {listing.path(index)}')
    total = sum(counts.values(), np.zeros(len(folder.classes), int))
    problems['Empty classes'] = [folder.classes[label] for label in np.flatnonzero(total == 0)]
    for split, sizes in counts.items():
        lacking = np.flatnonzero((sizes == 0) & (total > 0))
        problems[f'Classes missing from {split}'] = [folder.classes[label] for label in lacking]
    problems['Files not used, as they are not images in a class folder'] = folder.skipped
    return Inspection(folder.classes, counts, {title: items for title, items in problems.items() if items})
