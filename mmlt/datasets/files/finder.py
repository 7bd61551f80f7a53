"""From a value in a label file to the image that it means."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from .class_folders import Place
from .images import is_image_name
from .names import name_key, normal_name
from .tree import Tree

_FEW = 8
_OTHER_SUFFIX = re.compile(r'\.[A-Za-z]{3,5}$')


def _stem(name: str) -> str:
    return name.rpartition('.')[0] or name


def _shared_folders(value: str, path: str) -> int:
    """How many folders the two end with, above the file."""
    ours, theirs = (normal_name(text).lower().split('/')[-2::-1] for text in (value, path))
    return len(os.path.commonprefix([ours, theirs]))  # noqa: RUF071


class Finder:
    """Finds images by path, or by a file name or stem that is unique below the data folder."""

    def __init__(self, tree: Tree, places: dict[str, Place]) -> None:
        self.tree, self._places = tree, places
        self._excluded = set(tree.excluded)

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in (*self.tree.images, *filter(is_image_name, self.tree.excluded)):
            found[name_key(_stem(path.rpartition('/')[2]))].append(path)
        return found

    @cached_property
    def _by_folder_and_stem(self) -> dict[tuple[str, str], list[str]]:
        found = defaultdict(list)
        for stem, paths in self._by_stem.items():
            for path in paths if len(paths) > _FEW else ():
                found[name_key(path.split('/')[-2]), stem].append(path)
        return found

    def has_stem(self, stem: str) -> bool:
        return name_key(stem) in self._by_stem or (is_image_name(stem) and name_key(_stem(stem)) in self._by_stem)

    def count_in(self, split: str | None) -> int:
        """How many images lie in a split's folders, or else in all."""
        return (split and sum(place.split == split for place in self._places.values())) or len(self._places)

    def find_all(
        self, values: Sequence[str], folder: str, split: str | None, names: Sequence[str | None] = ()
    ) -> list[list[str]]:
        """The images that each value may mean, for a label file in ``folder``. ``names`` are the rows' classes.

        A missing ``cat/1.jpg`` must not become ``dog/1.jpg``. So another folder, split or extension is accepted
        only where most of the rows need that.
        """
        rows = list(zip(values, names or [None] * len(values)))
        close = [self._find(value, folder, split, name, True) for value, name in rows]
        if 2 * sum(map(bool, close)) > len(rows):
            return close
        loose = [found or self._find(value, folder, split, name, False) for found, (value, name) in zip(close, rows)]
        return loose if sum(map(bool, loose)) > 2 * sum(map(bool, close)) else close

    def _find(self, value: str, folder: str, split: str | None, name: str | None, close: bool) -> list[str]:
        if not value or len(value) > 4096 or '\0' in value:
            return []
        value = value.replace('\\', '/')
        direct = [posixpath.normpath(posixpath.join(base, value)) for base in dict.fromkeys((folder, self.tree.root))]
        for path in direct:
            if path in self._places or (not path.startswith(f'{self.tree.root}/') and self._is_image(path)):
                return [path]
        file_name = value.rpartition('/')[2]
        has_suffix = is_image_name(file_name)
        stem = name_key(_stem(file_name) if has_suffix else file_name)
        found = self._by_stem.get(stem, [])
        if len(found) > _FEW:  # every class may have a 1.jpg
            parent = value.split('/')[-2] if '/' in value else name or ''
            found = self._by_folder_and_stem.get((name_key(parent), stem)) or found
        if not close:
            found = found or (
                self._by_stem.get(name_key(_stem(file_name)), []) if _OTHER_SUFFIX.search(file_name) else []
            )
        else:
            found = [path for path in found if self._is_close(value, path, split, has_suffix)]
        if not found:
            return [path for path in direct if self._is_image(path)][:1] if close else []
        return found if len(found) == 1 else self._likeliest(found, value, folder, split, name)

    def _is_image(self, path: str) -> bool:
        """For a file that the walk did not take for one."""
        return (is_image_name(path) or '.' not in path.rpartition('/')[2]) and os.path.isfile(path)  # noqa: PTH113

    def _is_close(self, value: str, path: str, split: str | None, has_suffix: bool) -> bool:
        if has_suffix and value.rpartition('.')[2].lower() != path.rpartition('.')[2].lower():
            return False
        value = value.removeprefix('./')
        if '/' in value and _shared_folders(value, path) < min(value.count('/'), self.tree.relative(path).count('/')):
            return False
        return split is None or self._split_of(path) in (None, split)

    def _split_of(self, path: str) -> str | None:
        return self._places[path].split if path in self._places else None

    def _likeliest(self, found: list[str], value: str, folder: str, split: str | None, name: str | None) -> list[str]:
        def evidence(path: str) -> tuple:
            return (
                _shared_folders(value, path),
                path not in self._excluded,
                path.endswith(f'/{value}'),
                split is not None and self._split_of(path) == split,
                path.startswith(f'{folder}/'),
                path.endswith(f'/{split}/{value}'),
                split == 'val' and self._split_of(path) == 'train',
                name is not None and name_key(path.split('/')[-2]) == name_key(name),
                path == f'{self.tree.root}/images/{value}',
                path.rpartition('/')[2].startswith(value.rpartition('/')[2]),
            )

        weighed = [(evidence(path), path) for path in found]
        best = max(weighed)[0]
        return [path for weight, path in weighed if weight == best]
