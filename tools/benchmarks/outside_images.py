"""How well CIFAR-10-LT runs reject images of three outside sets: AUROC of the maximum softmax and of the energy."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from fashion import read_fashion_mnist
from PIL import Image

from mmlt.commands.host_tools import test
from mmlt.text import table

CROPS_OF_A_PHOTO = 12


def square_crops(folder: Path) -> np.ndarray:
    """Each has a quarter to all of its photograph's shorter side, and is scaled to 32 px."""
    random, crops = np.random.default_rng(0), []
    for path in sorted(folder.rglob('*.JPEG')):
        photo = Image.open(path).convert('RGB')
        for side in random.uniform(0.25, 1, CROPS_OF_A_PHOTO) * min(photo.size):
            left, top = random.random(2) * (np.array(photo.size) - side)
            crops.append(np.asarray(photo.resize((32, 32), box=(left, top, left + side, top + side))))
    return np.stack(crops)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('runs', nargs='+', help='work folders')
    parser.add_argument('--cifar100', required=True, help="a folder of CIFAR-100's test images")
    parser.add_argument('--fashion', type=Path, required=True, help="the folder of Fashion-MNIST's .gz files")
    parser.add_argument('--jpegs', type=Path, required=True, help='a folder of ImageNet images')
    args = parser.parse_args()
    rows: list[list] = [['', 'CIFAR-100', 'ImageNet crops', 'Fashion-MNIST']]
    with tempfile.TemporaryDirectory() as folder:
        np.save(crops := f'{folder}/crops.npy', square_crops(args.jpegs))
        np.save(fashion := f'{folder}/fashion.npy', read_fashion_mnist(args.fashion, 't10k')[0])
        for run in args.runs:
            scores = [test(run, None, ood=outside) for outside in (args.cifar100, crops, fashion)]
            rows.append([run, *(f'{one["ood/msp_auroc"]:.1f} / {one["ood/energy_auroc"]:.1f}' for one in scores)])
    print(table(rows))


if __name__ == '__main__':
    main()
