"""What is in a data folder, and what is wrong with it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..datasets.files.checked import Images
from ..datasets.files.data_folder import DataFolder
from ..datasets.files.faults import TWO_LABELS
from ..datasets.files.leaks import COPY, GROUP_MATE, LOOK_ALIKE, describe_leaks
from ..datasets.files.names import name_key, squashed
from ..datasets.files.summary import unused_files, unused_images

_SHORTEST_MISSPELT = 5
_LEAKS = {
    COPY: 'The same file in two splits',
    LOOK_ALIKE: 'Look-alikes in two splits',
    GROUP_MATE: 'One group in two splits',
}


@dataclass
class Inspection:
    """``counts`` are those of the data's own splits, before any hold-out. ``sizes`` are heights and widths."""

    classes: tuple[str, ...]
    counts: dict[str, np.ndarray]
    sizes: np.ndarray
    leak_notes: list[str]
    problems: dict[str, list[str]]


def inspect_folder(folder: DataFolder) -> Inspection:
    splits = {split: folder.stored(split) for split in folder.entries}
    problems: dict[str, list[str]] = defaultdict(list, {title: list(items) for title, items in folder.faults.items()})
    counts = {split: np.bincount(part.labels, minlength=len(folder.classes)) for split, part in splits.items()}
    leak_notes = []
    if folder.draw:
        unscored = np.flatnonzero((counts['test'] == 0) & (counts['train'] > 0))
        problems['Classes with too few different images to hold one out'] = [folder.classes[i] for i in unscored]
        splits, counts = {'train': Images.together(list(splits.values()))}, {'train': counts['train'] + counts['test']}
    for split in [split for split in splits if split != 'train']:
        leaks = folder.leaks(split)
        leak_notes.append(describe_leaks([how for how, _ in leaks.values()], len(splits[split].labels), split))
        for row, (how, other) in sorted(leaks.items()):
            problems[_LEAKS[how]].append(f'{other} (train) = {splits[split].entries[row].path} ({split})')
    for title, item in _copies(splits, folder.classes):
        problems[title].append(item)
    problems['Class names that are nearly the same'] = _similar_names(folder)
    total = sum(counts.values(), np.zeros(len(folder.classes), int))
    problems['Empty classes'] = [folder.classes[label] for label in np.flatnonzero(total == 0)]
    for split, sizes in counts.items():
        lacking = np.flatnonzero((sizes == 0) & (total > 0))
        problems[f'Classes missing from {split}'] = [folder.classes[label] for label in lacking]
    problems['Rows that repeat an image'] = [entry.where + entry.path for entry in folder.layout.repeated]
    problems['Images not used, as they are unlabelled or in no split'] = unused_images(folder)
    problems['Files not used, as they are neither images nor labels'] = unused_files(folder)
    sizes = np.concatenate([part.facts['size'] for part in splits.values()])
    found = {title: items for title, items in problems.items() if items}
    return Inspection(folder.classes, counts, sizes, list(filter(None, leak_notes)), found)


def _copies(splits: dict[str, Images], classes: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    first_seen: dict[int, tuple] = {}
    for split, images in splits.items():
        for entry, label, digest in zip(images.entries, images.labels.tolist(), images.digests.tolist()):
            other_split, other, other_label = first_seen.setdefault(digest, (split, entry, label))
            if other_label != label:
                first = f'{other.where}{other.path} is {classes[other_label]}'
                yield TWO_LABELS, f'{first}, and its copy {entry.where}{entry.path} is {classes[label]}'
            elif other_split == split and other is not entry:
                yield 'Copies within a split', f'{other.path} = {entry.path}'
            elif other_split not in (split, 'train'):
                yield _LEAKS[COPY], f'{other.path} ({other_split}) = {entry.path} ({split})'


def _similar_names(folder: DataFolder) -> list[str]:
    """Names that differ in case, in punctuation, or by one slip of the keys that changes no digit."""
    spellings = folder.naming.spellings
    found = [f'{_counted(names)}: read as one class' for names in spellings.values() if len(names) > 1]
    sharing: dict[str, dict[str, int]] = defaultdict(dict)
    for name in folder.classes:
        letters = squashed(name)
        slips = [at for at, char in enumerate(letters[:100]) if char.isalpha() and len(letters) >= _SHORTEST_MISSPELT]
        for form in (letters, *(letters[:at] + letters[at + 1 :] for at in slips)):
            if any(map(str.isalpha, form)):
                sharing[form][name] = spellings[name_key(name)].total() if name_key(name) in spellings else 0
    # Three or more that differ in one place are a series, such as "grade A", "grade B" and "grade C".
    alike = [names for form, names in sharing.items() if len(names) == 2 or sum(squashed(n) == form for n in names) > 1]
    return found + list(dict.fromkeys(f'{_counted(Counter(names))}: read as different classes' for names in alike))


def _counted(names: Counter) -> str:
    return ' and '.join(f'{name!r} ({count:,})' for name, count in names.most_common())
