"""Fashion-MNIST, cut to a long tail."""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image


def read_fashion_mnist(source: Path, prefix: str) -> tuple[np.ndarray, np.ndarray]:
    """The images and labels of ``train`` or ``t10k``, from a folder of the four .gz files."""
    images, labels = (
        np.frombuffer(gzip.decompress((source / f'{prefix}-{name}-ubyte.gz').read_bytes()), np.uint8, offset=start)
        for name, start in (('images-idx3', 16), ('labels-idx1', 8))
    )
    return images.reshape(-1, 28, 28), labels


def cut_fashion_mnist(source: Path, folder: Path, largest: int, ratio: int, test_images: int) -> Path:
    """Write the first images of each class as class folders."""
    for split, prefix in (('train', 'train'), ('test', 't10k')):
        images, labels = read_fashion_mnist(source, prefix)
        for label in range(10):
            (folder / split / str(label)).mkdir(parents=True)
            count = int(largest / ratio ** (label / 9)) if split == 'train' else test_images
            for row in np.flatnonzero(labels == label)[:count]:
                Image.fromarray(images[row]).save(folder / split / str(label) / f'{row}.png')
    return folder
