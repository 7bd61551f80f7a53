"""Segmentation masks that lie among the images."""

import re
from collections import Counter, defaultdict

import numpy as np

from .ambiguous import Ambiguous
from .names import is_storage, squashed
from .tree import Tree

_ENDING = re.compile(r'[ _.-](mask|seg|segmentation|gt|label)s?([ _-]?\d+)?$', re.IGNORECASE)
_FOLDER = re.compile(r'.*(mask|segmentation|trimap|groundtruth|annotation)s?|labels?|gt|seg')


def refuse_masks(tree: Tree, paths: list[str], labels: np.ndarray, facts: np.ndarray) -> None:
    """Classes often share names such as ``1.jpg``, so a mask also needs flat tones or a telling place."""
    namesakes = defaultdict(list)
    for row, path in enumerate(paths):
        namesakes[_ENDING.sub('', path.rpartition('/')[2].rpartition('.')[0])].append(row)
    patterns: Counter = Counter()
    example = ''
    for rows in (rows for rows in namesakes.values() if len(rows) > 1):
        signs = {row: _sign(tree.relative(paths[row])) for row in rows}
        pictures = [row for row in rows if not signs[row] and not facts['is_flat'][row]]
        pictures = pictures or [row for row in rows if not signs[row] and any(signs.values())]
        own = {int(labels[row]): row for row in pictures}
        for row in set(rows) - set(pictures) if pictures else ():
            picture = own.get(int(labels[row]), pictures[0])
            folder, other_folder = (paths[one].rpartition('/')[0] for one in (row, picture))
            is_beside = labels[row] == labels[picture] or any(
                map(is_storage, tree.relative(other_folder).split('/')[:1])
            )
            if signs[row] and (is_beside or facts['is_flat'][row]):
                patterns[signs[row]] += 1
            elif folder == other_folder:
                patterns[f'*.{paths[row].rpartition(".")[2]}'] += 1
            else:
                continue
            example = example or f'{tree.relative(paths[row])} beside {tree.relative(paths[picture])}'
    if patterns.total() >= 0.4 * len(paths) > 0:
        raise Ambiguous(
            f'{patterns.total():,} of the {len(paths):,} images in {tree.root} seem to be masks, such as {example}. '
            'Leave them out with',
            *(part for pattern, _ in patterns.most_common(5) for part in ('--exclude', pattern)),
        )


def _sign(path: str) -> str:
    """The pattern that leaves out a file whose name or folder calls it a mask."""
    *folders, name = path.split('/')
    if ending := _ENDING.search(name.rpartition('.')[0]):
        return f'*{ending[0][0]}{ending[1]}*'
    return next((folder for folder in reversed(folders) if _FOLDER.fullmatch(squashed(folder))), '')
