"""Time the README's four commands beside a hand-written probe, with nothing stored. Run it on an idle machine."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import timm
import torch
from huggingface_hub.constants import HF_HOME
from sklearn.linear_model import LogisticRegression
from torchvision import datasets, transforms

MODEL = 'vit_small_patch14_dinov2.lvd142m'


def probe(data: Path, size: int) -> None:
    """What a user would write in mmlt's place."""
    network = timm.create_model(MODEL, pretrained=True, num_classes=0, img_size=size).eval()
    resize = transforms.Resize((size, size), transforms.InterpolationMode.BICUBIC)
    normalise = transforms.Normalize(network.pretrained_cfg['mean'], network.pretrained_cfg['std'])

    @torch.inference_mode()
    def features(split: str) -> tuple:
        images = datasets.ImageFolder(data / split, transforms.Compose([resize, transforms.ToTensor(), normalise]))
        return torch.cat([network(batch) for batch, _ in torch.utils.data.DataLoader(images, 32)]), images.targets

    fitted = LogisticRegression(class_weight='balanced', max_iter=1000).fit(*features('train'))
    print(f'top-1 {100 * fitted.score(*features("test")):.1f}')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='train/ and test/ class folders')
    parser.add_argument('--size', type=int, default=154)
    parser.add_argument('--probe', action='store_true', help='run the probe alone')
    args = parser.parse_args()
    data = args.data.absolute()
    if args.probe:
        return probe(data, args.size)
    timm.create_model(MODEL, pretrained=True)  # neither pays for the download
    mmlt, run = Path(sys.executable).with_name('mmlt'), 'work_dirs/finetune'
    commands = {
        'inspect': [mmlt, 'inspect', data],
        'train': [mmlt, 'train', 'finetune', '--data', data, '--cfg-options', f'model.backbone.size={args.size}'],
        'report': [mmlt, 'report', run],
        'predict': [mmlt, 'predict', run, data / 'test'],
        'probe': [sys.executable, Path(__file__).resolve(), data, '--size', str(args.size), '--probe'],
    }
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, command in commands.items():
            start = time.perf_counter()
            subprocess.run(
                command, cwd=folder, env=dict(os.environ, XDG_CACHE_HOME=folder, HF_HOME=HF_HOME), check=True
            )
            seconds[name] = time.perf_counter() - start
    print(', '.join(f'{name} {value:.0f} s' for name, value in seconds.items()))
    print(f'The four commands take {sum(seconds.values()) / seconds["probe"] - 1:.2f} of the time of the probe')


if __name__ == '__main__':
    main()
