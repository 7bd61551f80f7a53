"""Small made-up data folders, and what mmlt reads in them."""

import zlib
from collections import Counter
from pathlib import Path

import numpy as np
from support import write_image

from mmlt.datasets import UserImages

TRAIN = ['ash', 'ash', 'ash', 'ash', 'elm', 'elm', 'elm', 'oak', 'oak']
TEST = ['ash', 'elm', 'oak']
NUMBER = {'ash': 0, 'elm': 1, 'oak': 2}


def noise(name, side=12):
    """Different for each name, and like no other."""
    return np.random.default_rng(zlib.crc32(str(name).encode())).integers(256, size=(side, side, 3))


def write(root, *images, files=None):
    for path in images:
        write_image(Path(root, path), noise(path))
    for path, text in (files or {}).items():
        Path(root, path).parent.mkdir(parents=True, exist_ok=True)
        Path(root, path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def each(template, names=TRAIN):
    """``{i}`` is the row, ``{c}`` its class and ``{n}`` its label."""
    return [
        template.format(i=i, c=name, n=NUMBER[name], hot=','.join('01'[name == c] for c in NUMBER))
        for i, name in enumerate(names)
    ]


def rows(header, template, names=TRAIN):
    return ''.join(f'{line}\n' for line in [*filter(None, [header]), *each(template, names)])


def contents(dataset):
    """Each file's class, by its path from the data folder."""
    infos = map(dataset.get_data_info, range(len(dataset)))
    return {info['img_path'].removeprefix(f'{dataset.data_root}/'): dataset.CLASSES[info['gt_label']] for info in infos}


def read(root, **options):
    """The contents of the training split, with any held-out images put back, and of the data's own test split."""
    train, test = (UserImages(root, split, **options) for split in ('train', 'test'))
    return ({**contents(train), **contents(test)}, {}) if len(test.held_out) else (contents(train), contents(test))


def counts(found):
    return [count for _, count in sorted(Counter(found.values()).items())]
