"""The ceiling: the same network, precision and batch size, on batches that are already on the device."""

import sys

import torch
import torch.nn.functional as F
from mmengine.config import Config
from mmengine.device import get_device
from mmpretrain import get_model
from mmpretrain.registry import DATASETS
from stopwatch import Stopwatch

from mmlt.engine.speed import Speed, keep_freed_memory


def main() -> None:
    cfg, device = Config.fromfile(sys.argv[1]), get_device()
    keep_freed_memory()
    torch.backends.cudnn.benchmark = True
    model = get_model(cfg, device=device).train().to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, weight_decay=2e-4)
    dataset, batch_size = DATASETS.build(cfg.train_dataloader.dataset), cfg.train_dataloader.batch_size
    images = torch.randn(batch_size, *dataset[0]['inputs'].shape, device=device).to(memory_format=torch.channels_last)
    labels = torch.arange(batch_size, device=device) % cfg.model.head.num_classes
    dtype, stopwatch = Speed().dtype(device), Stopwatch()
    for _ in range(cfg.train_cfg.max_epochs * len(dataset) // batch_size):
        with torch.autocast(device, dtype, enabled=dtype != torch.float32):
            loss = F.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        stopwatch.step(batch_size)
    stopwatch.stop()


if __name__ == '__main__':
    main()
