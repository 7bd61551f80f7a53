"""Whether a file is a table of images, and which column leads to them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .ambiguous import Ambiguous
from .finder import Finder
from .images import IMAGE_SUFFIXES, is_image_name
from .json_rows import read_json
from .names import split_mentioned, split_named, whole_number, words
from .tables import SPACED, Record, delimiters_by_fit, read_records, split_lines

JSON_SUFFIXES = ('.json', '.jsonl', '.ndjson')
TABLE_SUFFIXES = ('.csv', '.tsv', '.txt', '.lst', *JSON_SUFFIXES)
_IMAGE_WORDS = {'image', 'img', 'path', 'file', 'filename', 'filepath', 'fname', 'photo', 'picture', 'id'}
_SAMPLE = 200
_PROBE_BYTES = 1 << 22


@dataclass
class Table:
    """``titles`` are the numbers from 1 where there is no header."""

    path: Path
    titles: list[str]
    records: list[Record]
    image: int
    has_header: bool = True

    def column(self, index: int) -> list[str]:
        return [cells[index] if index < len(cells) else '' for _, cells in self.records]


def _spread(items: Sequence) -> list:
    return list(items[:20]) + list(items[20 :: len(items) // _SAMPLE + 1])


def _is_image_title(title: str) -> bool:
    return not _IMAGE_WORDS.isdisjoint(words(title))


def is_named_for_labels(path: Path) -> bool:
    return bool(split_mentioned(path.stem) or {'labels', 'list', 'metadata', 'annotations'} & set(words(path.stem)))


class TableReader:
    """Opens one file. ``split`` is the one that its name or folder gives."""

    def __init__(self, path: Path, finder: Finder, split: str | None) -> None:
        self._path, self._finder, self._split = path, finder, split

    def read(self) -> Table | None:
        """None for a file that leads to no images, whatever else is wrong with it."""
        with self._path.open('rb') as file:
            # Enough survives of any encoding to tell a label file, which is then refused for it, from a README.
            text = file.read(_PROBE_BYTES).replace(b'\0', b'').decode('utf-8-sig', 'ignore')
        table = self._json(text) if self._path.suffix.lower() in JSON_SUFFIXES else self._text(text.splitlines())
        return table if table and self._is_convincing(table) else None

    def _json(self, text: str) -> Table | None:
        try:
            titles, records = read_json(self._path)
        except ValueError:
            if is_named_for_labels(self._path) or any(f'{suffix}"' in text.lower() for suffix in IMAGE_SUFFIXES):
                raise
            return None
        image = self._image_column(_spread(records), titles)
        return None if image is None else Table(self._path, titles, records, image)

    def _text(self, lines: list[str]) -> Table | None:
        lines = _spread(lines)
        forms = delimiters_by_fit(lines)
        if self._path.suffix.lower() in ('.txt', '.lst'):
            # On a tie the earlier form wins, and a comma that cuts nothing gives the list of bare paths.
            spaced = ['path label', 'words', *SPACED] if _has_word_columns(lines) else list(SPACED)
            forms = [*forms, *spaced] if any(forms[0] in line for line in lines) else spaced
        else:
            forms.append('path label')
        reach = {form: max(map(len, self._reached(split_lines(lines, form))), default=0) for form in forms}
        form = max(reach, key=reach.__getitem__)
        if not reach[form] or (self._is_prose() and 2 * reach[form] < sum(map(bool, map(str.strip, lines)))):
            return None
        records = read_records(self._path, form)
        reached = self._reached(_spread(records))
        if not any(reached):
            return None
        titles, records = self._cut_header(records, max(range(len(reached)), key=lambda index: len(reached[index])))
        image = self._image_column(_spread(records), titles)
        if image is None:
            return None
        width = Counter(len(cells) for _, cells in records).most_common(1)[0][0]
        return Table(self._path, titles or [str(index + 1) for index in range(width)], records, image, bool(titles))

    def _is_prose(self) -> bool:
        """Whether it may be a README that mentions an image."""
        return self._path.suffix.lower() == '.txt' and not is_named_for_labels(self._path)

    def _find(self, values: Sequence[str]) -> list[list[str]]:
        return self._finder.find_all(values, str(self._path.parent), self._split)

    def _reached(self, records: list[Record]) -> list[dict[str, int]]:
        """For each column, the values that lead to images, each with its first line."""
        reached = []
        for index in range(max((len(cells) for _, cells in records), default=0)):
            lines = {cells[index]: line for line, cells in reversed(records) if index < len(cells)}
            reached.append({value: lines[value] for value, found in zip(lines, self._find(list(lines))) if found})
        return reached

    def _cut_header(self, records: list[Record], image: int) -> tuple[list[str], list[Record]]:
        """The header is the last row above the data, and what is above it is a title."""
        records = [(line, cells) for line, cells in records if not _is_comment(cells)]
        sample = _spread(records)
        first_line = min(self._reached(sample)[image].values(), default=0)
        below = {pair for line, cells in sample if line >= first_line for pair in enumerate(cells) if pair[1]}
        start = next(
            (row for row, (line, cells) in enumerate(records) if line >= first_line or _is_data(cells, image, below)), 0
        )
        least = min(2, max((sum(map(bool, cells)) for _, cells in records[start : start + 20]), default=0))
        # pandas and R give their index no title, so a header may have one title less than it has columns.
        headers = [
            row
            for row, (_, cells) in enumerate(records[:start])
            if len(cells) > image and sum(map(bool, cells)) + (not cells[0]) >= least
        ]
        if not headers:
            return [], records[start:]
        header = max(headers, key=lambda row: (_is_image_title(records[row][1][image]), row))
        titles = records[header][1]
        return titles, [record for record in records[header + 1 :] if record[1] != titles]

    def _image_column(self, sample: list[Record], titles: list[str]) -> int | None:
        reached = self._reached(sample)
        kept = {
            index: [
                paths[0] for paths in self._find(list(values)) if paths and not self._finder.tree.excludes(paths[0])
            ]
            for index, values in enumerate(reached)
            if values
        }
        most = max(map(len, kept.values()), default=0)
        if not most:
            return next(iter(kept), None)
        names = [*titles, *[''] * len(reached)]

        def evidence(index: int) -> tuple:
            is_mask = 'mask' in names[index].lower()
            return not is_mask, any(map(is_image_name, reached[index])), _is_image_title(names[index])

        near = [index for index in kept if 2 * len(kept[index]) > most]
        best = [index for index in near if evidence(index) == max(map(evidence, near))]
        best.sort(key=lambda index: -len(kept[index]))
        if rival := next((index for index in best if not set(kept[index]) <= set(kept[best[0]])), None):
            first, second = (self._finder.tree.relative(kept[index][0]) for index in (best[0], rival))
            raise Ambiguous(
                f'{self._path} has two columns of images, which start with {first} and {second}. '
                'Remove one column, or leave its images out, as with',
                *('--exclude', second.rpartition('/')[0] or second),
            )
        return best[0]

    def _is_convincing(self, table: Table) -> bool:
        """A table of counts may match ``5.jpg`` by chance, so bare stems must reach most of the images."""
        values = set(table.column(table.image))
        title = table.titles[table.image] if table.image < len(table.titles) else ''
        if split_named(self._path.stem) or any(is_image_name(value) or '/' in value for value in values):
            return True
        if _is_image_title(title) and (self._split or None in map(whole_number, values)):
            return True
        reached = sum(len(found) == 1 for found in self._find(list(values)))
        if self._split and not table.has_header and reached == len(table.records):
            return True
        return 2 * reached >= min(self._finder.count_in(self._split), 2000)


def _has_word_columns(lines: list[str]) -> bool:
    """``a.jpg 3 train`` has three cells, and ``a.jpg red fox`` has two."""
    rows = [line.split()[1:] for line in lines[1:] if line.strip() and not line.startswith('#')]
    is_even = len(set(map(len, rows))) == 1
    return is_even and any(
        all(whole_number(word) is not None or split_named(word) for word in column) for column in zip(*rows)
    )


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith('#') and not any(cells[1:]) and not is_image_name(cells[0])


def _is_data(cells: list[str], image: int, below: set[tuple[int, str]]) -> bool:
    """For a row that leads to no image: whether it is a row whose image is missing, and not a header or a title."""
    value = cells[image] if image < len(cells) else ''
    if is_image_name(value):
        return True
    return not _is_image_title(value) and any(pair in below for pair in enumerate(cells))
