"""Which columns of a table give the class and the split."""

import re
from itertools import groupby
from typing import NamedTuple

from .ambiguous import Ambiguous
from .label_table import Table
from .names import MISSING_LABELS, name_key, some, split_mentioned, split_named, squashed, whole_number, words

_CLASS_TITLES = (
    {'class', 'classname', 'label', 'category', 'species', 'target'},
    {'labels', 'classes', 'labelname', 'categoryname', 'classlabel', 'classid', 'labelid', 'categoryid', 'gtlabel'},
)
_SPLIT_TITLES = {'split', 'set', 'subset', 'partition', 'usage', 'phase', 'stage', 'fold', 'dataset', 'datasplit'}
_NOT_CLASSES = {
    'width',
    'height',
    'size',
    'bytes',
    'channels',
    'format',
    'fold',
    'kfold',
    'split',
    'index',
    'license',
    *('pred', 'predicted', 'prediction', 'confidence'),
}
_FLAGS = {'0': False, '1': True, 'false': False, 'true': True, 'no': False, 'yes': True}
#: Starts the class of a row that has several.
SEVERAL = '\0'


class Known(NamedTuple):
    """What the training split has shown: the titles of its class column, and the keys of its classes."""

    titles: frozenset[str] = frozenset()
    classes: frozenset[str] = frozenset()


class Columns:
    """Reads ``table`` by its titles where they are plain, and by its values where they are not."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._values = [table.column(index) for index in range(len(table.titles))]
        self._keys = [{name_key(value) for value in set(values) - MISSING_LABELS} for values in self._values]
        self._free = [index for index in range(len(table.titles)) if index != table.image]
        self.notes: list[str] = []
        #: The title of the class column, where it was only the one candidate.
        self.guess: str | None = None

    def _titled(self, title: str) -> int | None:
        titles = self._table.titles
        found = [index for index in self._free if titles[index] == title]
        found = found or [index for index in self._free if squashed(titles[index]) == squashed(title) != '']
        return found[0] if found else None

    def take(self, title: str) -> list[str] | None:
        """The column that an option names, which is then no candidate for anything else."""
        index = self._titled(title)
        return None if index is None else self._take(index)

    def _take(self, index: int) -> list[str]:
        self._free.remove(index)
        return self._values[index]

    def named_classes(self, label: str) -> tuple[str, list[str]] | None:
        """The column that ``--label`` names, or the one-hot columns that it lists."""
        if (index := self._titled(label)) is not None:
            return self._single(index)
        block = [self._titled(title.strip()) for title in label.split(',')]
        return None if None in block else self._one_hot([index for index in block if index is not None])

    def splits(self) -> list[str] | None:
        """Each row's split, or what stands in its place where that is not a split."""
        for index in self._free:
            title, keys = self._table.titles[index], self._keys[index]
            if squashed(title) in _CLASS_TITLES[0] or not keys:
                continue
            is_titled = squashed(title) in _SPLIT_TITLES or 'split' in words(title)
            if all(map(split_named, keys)) or (is_titled and any(map(split_mentioned, set(self._values[index])))):
                meaning = {value: split_mentioned(value) or value for value in set(self._values[index])}
                return [meaning[value] for value in self._take(index)]
            split = split_mentioned(title)
            if split and keys <= _FLAGS.keys() and (words(title)[0] == 'is' or split_named(title)):
                flags = [_FLAGS.get(name_key(value)) for value in self._values[index]]
                # Where most rows are "valid", the word means sound. Beside other flags, "train" is a class.
                is_class = words(title)[0] != 'is' and index in self._block()
                if not is_class and (split == 'train' or 2 * flags.count(True) <= len(flags)):
                    self._free.remove(index)
                    other = 'test' if split == 'train' else 'train'
                    return ['' if flag is None else split if flag else other for flag in flags]
            if 'split' in words(title):
                self.notes.append(
                    f'The column {title} of {self._table.path.name} is not followed: it holds {some(sorted(keys))}, '
                    'and not train, val and test.'
                )
        return None

    def classes(self, may_be_unique: bool, known: Known) -> tuple[str, list[str]] | None:
        """How the class is given, in words, and each row's. ``may_be_unique``: one row a class is plausible."""
        titles = self._table.titles
        for usual in (*_CLASS_TITLES, set(map(squashed, known.titles)) if self._table.has_header else ()):
            if named := [index for index in self._free if squashed(titles[index]) in usual and self._keys[index]]:
                return self._single(self._agreed(named))
        block = self._block()
        candidates = [index for index in self._free if index not in block and self._is_candidate(index)]
        if len(block) > 2 or (block and not candidates):
            return self._one_hot(block)
        candidates = [index for index in candidates if self._keys[index] <= known.classes] or candidates
        repeating = [index for index in candidates if len(self._keys[index]) < len(self._table.records)]
        if not repeating and may_be_unique:
            repeating = [index for index in candidates if index > self._table.image or len(titles) > 2]
        if not repeating and len(self._free) == 1 and len(self._keys[self._free[0]]) == 1:
            repeating = [index for index in self._free if squashed(titles[index]) not in _NOT_CLASSES]
        if not repeating:
            blank = [
                index
                for index in self._free
                if titles[index]
                and not self._keys[index]
                and (len(self._free) == 1 or squashed(titles[index]) in _CLASS_TITLES[0])
            ]
            return self._single(blank[0]) if blank else None
        index = self._agreed([*repeating, *block])
        self.guess = titles[index] if self._table.has_header else None
        return self._single(index)

    def _is_candidate(self, index: int) -> bool:
        title, keys = self._table.titles[index], self._keys[index]
        is_index = not title and keys == set(map(str, range(len(self._table.records))))
        is_measure = all(re.fullmatch(r'[-+0-9.,e]+', key) for key in keys) and None in map(whole_number, keys)
        is_measure = is_measure and 2 * len(keys) > len(self._table.records)
        return len(keys) > 1 and not (is_index or is_measure or _NOT_CLASSES & set(words(title)))

    def _agrees(self, first: int, second: int) -> bool:
        pairs = set(zip(self._values[first], self._values[second]))
        pairs = {(name_key(one), name_key(other)) for one, other in pairs if not {one, other} & MISSING_LABELS}
        return len(pairs) == len(self._keys[first]) == len(self._keys[second])

    def _agreed(self, candidates: list[int]) -> int:
        """The one candidate. Of a column of numbers and one of names that say the same, the names."""
        if all(self._agrees(candidates[0], index) for index in candidates[1:]):
            return min(candidates, key=lambda index: None not in map(whole_number, self._keys[index]))
        titles = self._table.titles
        # A column of few names is likelier than one of numbers, or of ids.
        candidates = sorted(
            candidates,
            key=lambda index: ('id' in words(titles[index]), None not in map(whole_number, self._keys[index])),
        )
        shown = [f'{titles[i]} ({len(self._keys[i]):,} values: {some(sorted(self._keys[i]), 3)})' for i in candidates]
        raise Ambiguous(
            f'Cannot tell which column of {self._table.path} is the class: {"; ".join(shown[:12])}. '
            f'If the file holds no labels, add --exclude {self._table.path.name}. Otherwise name the column, as with',
            *('--label', titles[candidates[0]]),
        )

    def _single(self, index: int) -> tuple[str, list[str]]:
        return f'column {self._table.titles[index]}', self._take(index)

    def _marked(self, block: list[int]) -> list[list[int]]:
        is_set = {value: _FLAGS.get(name_key(value)) for index in block for value in set(self._values[index])}
        rows = zip(*(self._values[index] for index in block))
        return [[index for index, value in zip(block, row) if is_set[value]] for row in rows]

    def _block(self) -> list[int]:
        """The longest run of columns of 0 and 1 of which nearly every row marks exactly one."""

        def is_flags(index: int) -> bool:
            return index in self._free and self._keys[index] <= _FLAGS.keys() and bool(self._table.titles[index])

        runs = [list(run) for flags, run in groupby(range(len(self._values)), is_flags) if flags]
        for run in sorted((run for run in runs if len(run) > 1), key=len, reverse=True):
            if sum(len(marked) == 1 for marked in self._marked(run)) >= 0.75 * len(self._table.records):
                return run
        return []

    def _one_hot(self, block: list[int]) -> tuple[str, list[str]]:
        # Roboflow marks an image that has no class in a column of its own.
        titles = ['' if squashed(title) in ('unlabeled', 'unlabelled') else title for title in self._table.titles]
        rows = [[titles[index] for index in marked] for marked in self._marked(block)]
        names = [SEVERAL * (len(row) > 1) + ', '.join(row) for row in rows]
        return f'one-hot columns {some([self._table.titles[index] for index in block], 3)}', names
