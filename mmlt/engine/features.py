"""Pass images through a finished network, with no ``Runner``."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from mmengine.dataset import Compose
from mmengine.dist import all_gather, get_dist_info, is_main_process
from torch import Tensor

from ..datasets.configs import evaluation_loader, innermost
from ..errors import UsageError
from ..progress import progress

_MOST_THREADS = 8


def test_settings(cfg: Any) -> tuple[Compose, int]:
    """The test pipeline and batch size of a config."""
    loader = evaluation_loader(cfg)
    if not loader:
        raise UsageError('The config has no test_dataloader to say how images are prepared. Add one.')
    return Compose(innermost(loader['dataset'])['pipeline']), loader.get('batch_size', 64)


def _prepared(images: Sequence[dict], rows: range, pipeline: Callable, batch_size: int) -> Iterator[list[Tensor]]:
    """Threads prepare each batch while the one before it is in the network."""

    def prepare(part: range) -> list[Tensor]:
        return [pipeline(dict(images[row]))['inputs'] for row in part]

    count = min(os.cpu_count() or 1, _MOST_THREADS)
    batches = [rows[start : start + batch_size] for start in range(0, len(rows), batch_size)]
    with ThreadPoolExecutor(count) as threads:
        waiting: list = []
        for batch in [*batches, range(0)]:
            share = len(batch) // count + 1
            ready, waiting = (
                waiting,
                [threads.submit(prepare, batch[i : i + share]) for i in range(0, len(batch), share)],
            )
            if ready:
                yield [image for part in ready for image in part.result()]


@torch.no_grad()
def head_inputs(
    model: Any, images: Sequence[dict], pipeline: Callable, batch_size: int, name: str, rows: range | None = None
) -> Iterator[tuple]:
    """What the head is handed for each batch of these images, or of their ``rows``, in order."""
    rows = range(len(images)) if rows is None else rows
    model.eval()
    batches = _prepared(images, rows, pipeline, batch_size)
    if is_main_process():
        batches = progress(batches, f'Features of the {name} images', -(-len(rows) // batch_size))
    for batch in batches:
        inputs = torch.stack(batch) if len({image.shape for image in batch}) == 1 else batch
        yield model.extract_feat(model.data_preprocessor({'inputs': inputs})['inputs'])


@torch.no_grad()
def features_on_all_ranks(model: Any, images: Sequence[dict], cfg: Any, name: str) -> Tensor:
    """The head's ``pre_logits`` of all the images, on the CPU. The ranks share the work."""
    rank, world_size = get_dist_info()
    batches = head_inputs(model, images, *test_settings(cfg), name, range(rank, len(images), world_size))
    part = torch.cat([model.head.pre_logits(feats).float().cpu() for feats in batches])
    padding = part.new_zeros(-(-len(images) // world_size) - len(part), part.shape[1])
    return torch.stack(all_gather(torch.cat([part, padding])), dim=1).flatten(0, 1)[: len(images)]
