"""From a class as the data writes it to a label."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from ...errors import UsageError
from ...text import printable
from .label_file import Entry
from .layout import Layout
from .limits import MAX_CLASSES
from .names import MISSING_LABELS, in_order, name_key, normal_name, plain_spelling, some, whole_number
from .tables import read_records

UNKNOWN, MISSING = -1, -2


class Names:
    """Finds a class among ``classes`` by its exact name, or else by another spelling that fits one alone."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = tuple(classes)
        self.exact = {normal_name(name): label for label, name in enumerate(classes)}
        self._by_key = defaultdict(list)
        for label, name in enumerate(classes):
            self._by_key[name_key(name)].append(label)
        self.has_numbers = any(whole_number(name) is not None for name in classes)

    def find(self, name: str) -> int:
        alike = self._by_key.get(name_key(name), ())
        return self.exact.get(normal_name(name), alike[0] if len(alike) == 1 else UNKNOWN)

    def at(self, name: str) -> int:
        """The class at a number's position."""
        number = whole_number(name)
        return number if number is not None and 0 <= number < len(self.classes) else UNKNOWN


def read_class_pairs(path: str, model: Names | None) -> dict[str, str]:
    """For the key of each name in the data, the class that it stands for."""
    pairs: dict[str, str] = {}
    for position, (line, cells) in enumerate(read_records(Path(path))):
        if len(cells) < 2 or not all(cells[:2]) or any(cells[2:]):
            raise UsageError(f"{path}, line {line}: expected a class of the data and the model's, not {cells!r:.80}")
        name, target = cells[:2]
        if model:
            label = model.find(target) if model.find(target) >= 0 else model.at(target)
            if label < 0 and position == 0 and whole_number(target) is None:
                continue  # a header
            if label < 0:
                raise UsageError(
                    f'{path}, line {line}: {target!r} is neither a class of the model ({some(model.classes)}) '
                    f'nor a label from 0 to {len(model.classes) - 1}'
                )
            target = model.classes[label]
        if pairs.setdefault(name_key(name), target) != target:
            raise UsageError(f'{path}, line {line}: {name!r} is paired twice. Keep one of its rows.')
    return pairs


class Classes:
    """The classes in label order: a model's where ``given``, and otherwise those of all the splits together."""

    def __init__(self, layout: Layout, given: Sequence[str] | None, pairs_file: str | None) -> None:
        self._layout, self._is_given = layout, bool(given)
        self._pairs = read_class_pairs(pairs_file, Names(given) if given else None) if pairs_file else {}
        self._labels: dict[tuple[str, bool], int] = {}
        self.notes: list[str] = []
        written = {split: Counter(map(_written, filter(_is_labelled, rows))) for split, rows in layout.entries.items()}
        everything = sum(written.values(), Counter())
        self._listed = self._usable_listed_names(everything)
        self.is_listed = bool(self._listed)
        self._by_position = self._positions_in_training(written)
        self.spellings: dict[str, Counter] = defaultdict(Counter)
        for (name, in_list), count in everything.items():
            self.spellings[name_key(self._meant(name, in_list))][plain_spelling(self._meant(name, in_list))] += count
        self._names = Names(given or self._own_classes(everything))
        self.names = self._names.classes

    def _usable_listed_names(self, written: Counter) -> dict[str, str]:
        listed = self._layout.listed_names
        self._listed_keys = set(map(name_key, listed.values()))
        if listed and not any(name_key(name) in listed.keys() | self._listed_keys for name, _ in written):
            self.notes.append(f'{self._layout.names_file} is not used: it names none of the classes.')
            return {}
        return listed

    def _positions_in_training(self, written: dict[str, Counter]) -> dict[str, str]:
        """As in ImageNet: folders for training, and a list that numbers them for validation."""
        entries = self._layout.entries
        names = sorted({name for name, _ in written.get('train', ())})
        if self._listed or not names or entries['train'][0].source or Names(names).has_numbers:
            return {}
        by_position, known = {str(position): name for position, name in enumerate(names)}, set(names)
        numbered = {
            (name_key(entry.name or ''), entry.path.split('/')[-2])
            for rows in entries.values()
            for entry in rows
            if entry.source and _is_labelled(entry) and whole_number(entry.name or '') is not None
        }
        fits = (
            number in by_position and (folder not in known or folder == by_position[number])
            for number, folder in numbered
        )
        if not numbered or not all(fits):
            return {}
        self.notes.append(f'Numbers count the sorted training folders: 0 is {names[0]}.')
        return by_position

    def _meant(self, name: str, in_list: bool) -> str:
        key = name_key(name)
        if key in self._pairs:
            return self._pairs[key]
        if in_list or key not in self._listed_keys:
            name = self._listed.get(key) or self._by_position.get(key, name)
        return self._pairs.get(name_key(name), name)

    def _own_classes(self, written: Counter) -> tuple[str, ...]:
        if self._listed:
            return tuple(dict.fromkeys(self._pairs.get(name_key(name), name) for name in self._listed.values()))
        found = {key: spellings.most_common(1)[0][0] for key, spellings in self.spellings.items()}
        if not any(entry.source for rows in self._layout.entries.values() for entry in rows[:1]):
            found = {name_key(name): name for name in self._layout.folders.empty_classes} | found
        numbers = [whole_number(key) for key in found]
        # The labels of lists that count from 0 stay as they are, even where one has no image.
        if all(in_list for _, in_list in written) and 0 in numbers and None not in numbers:
            count = max(number or 0 for number in numbers) + 1
            found = {str(number): str(number) for number in range(min(count, MAX_CLASSES + 1))} | found
        if len(found) > MAX_CLASSES:
            raise UsageError(f'{self._layout.source.path} has more than {MAX_CLASSES:,} classes or labels, the limit')
        return in_order(found.values())

    def label(self, entry: Entry) -> int:
        """``MISSING`` for a row with no label, and ``UNKNOWN`` for a class that is not among these."""
        if not _is_labelled(entry, with_faults=True):
            return self._names.exact.get(entry.name or '', MISSING) if self._is_given else MISSING
        written = _written(entry)
        if written not in self._labels:
            self._labels[written] = self._find(*written)
        return self._labels[written]

    def _find(self, name: str, in_list: bool) -> int:
        meant = self._meant(name, in_list)
        label = self._names.find(meant)
        if label >= 0 or not self._is_given:
            return label
        if self._names.has_numbers:
            return self._names.find(name)
        if (label := self._names.at(meant)) >= 0 and not any('position' in note for note in self.notes):
            self.notes.append(f"Numbers are positions among the model's classes: {meant} is {self.names[label]}.")
        return label

    def unknown(self, entries: list[Entry]) -> UsageError:
        names = list(dict.fromkeys(repr(entry.name) for entry in entries))
        where = printable(entries[0].where or f'{entries[0].path}: ')
        if not self._is_given:
            return UsageError(
                f'{where}the {len(self.names)} classes of {self._layout.names_file} do not include {some(names)}. '
                'Add a line for each, or correct the labels.'
            )
        return UsageError(
            f'{where}the model has no class {some(names)}. Its {len(self.names)} classes are {some(self.names)}. '
            'Use its names, or give --class-pairs FILE with rows of "name in the data,name in the model", or leave '
            'the images out with --exclude.'
        )


def _is_labelled(entry: Entry, with_faults: bool = False) -> bool:
    """A folder may be called NA, but a cell that says so is empty."""
    has_name = entry.name is not None and not (entry.source and entry.name in MISSING_LABELS)
    return has_name and (with_faults or not entry.fault)


def _written(entry: Entry) -> tuple[str, bool]:
    return entry.name or '', bool(entry.source and entry.source.is_list)
