"""Fashion-MNIST, cut to a long tail."""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image


def cut_fashion_mnist(source: Path, folder: Path, largest: int, ratio: int, test_images: int) -> Path:
    """Write the first images of each class as class folders. ``source`` has the four .gz files."""
    for split, prefix in (('train', 'train'), ('test', 't10k')):
        images, labels = (
            np.frombuffer(gzip.decompress((source / f'{prefix}-{name}-ubyte.gz').read_bytes()), np.uint8, offset=start)
            for name, start in (('images-idx3', 16), ('labels-idx1', 8))
        )
        for label in range(10):
            (folder / split / str(label)).mkdir(parents=True)
            count = int(largest / ratio ** (label / 9)) if split == 'train' else test_images
            for row in np.flatnonzero(labels == label)[:count]:
                Image.fromarray(images.reshape(-1, 28, 28)[row]).save(folder / split / str(label) / f'{row}.png')
    return folder
