"""How runs.tar.gz was made. It needs commit 443a1f2 on the path, and writes into the current folder."""

import json
import shutil
import tarfile
from pathlib import Path

import cv2
import numpy as np

from mmlt_cli import main

BASE = """_base_ = [__import__('mmlt').config_path('ce_r8_mnist-lt')]
model = dict(backbone=dict(_delete_=True, type='FastNet', widths=(8,)), neck=None, head=dict(in_channels=8))
train_dataloader = dict(batch_size=16)
train_cfg = dict(max_epochs=10)
default_hooks = dict(checkpoint=dict(interval=5))
speed = dict(precision='fp32')
"""
RUNS = {
    'tde': ['model.head.type=TDEHead'],
    'drw': ['model.head.loss.type=ClassBalancedLoss', 'model.head.loss.reweight_after=0.8'],
    'sqrt': ['train_dataloader.sampler.type=RebalancingSampler', 'train_dataloader.sampler.q=0.5'],
}

random = np.random.default_rng(0)
for label in range(12):  # as text, the folders sort 0, 1, 10, 11, 2
    Path('photos', str(label)).mkdir(parents=True)
    colour = 40 + 80 * np.array([label % 3, label // 3 % 2, label // 6])
    for index in range(20 - label):
        cv2.imwrite(f'photos/{label}/{index}.png', (colour + random.integers(0, 60, (8, 8, 3))).astype(np.uint8))

for name, options in RUNS.items():
    Path(f'{name}.py').write_text(BASE)
    main(['train', f'{name}.py', '--data', 'photos', '--work-dir', name, '--cfg-options', *options])
main(['rebalance', 'tde', '--work-dir', 'rebalanced'])
scores = {}
for name in (*RUNS, 'rebalanced'):
    checkpoint = f'{name}/epoch_10.pth' if name in RUNS else f'{name}/{name}.pth'
    main(['test', f'{name}/{name}.py', checkpoint, '--work-dir', 'test', '--out', 'out.json', '--out-item', 'metrics'])
    scores[name] = json.loads(Path('out.json').read_text())
Path('scores.json').write_text(json.dumps(scores))

for log in Path().glob('*/*/*.log'):
    log.unlink()
shutil.rmtree('test')
with tarfile.open('runs.tar.gz', 'w:gz') as archive:
    for name in ('photos', 'scores.json', *scores):
        archive.add(name)
