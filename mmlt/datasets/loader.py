"""A data loader whose every batch is a function of the seed, the epoch and its place in the epoch."""

import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from mmengine.dist import get_dist_info
from torch.utils.data import DataLoader

from .open_sampling import as_open_sampling


class Request(NamedTuple):
    """A batch to load. With Open-Sampling the main process has already chosen its images and labels."""

    rows: np.ndarray
    labels: np.ndarray | None
    seed: int


class Reader(Protocol):
    needs_workers: bool

    def __getitem__(self, request: Request) -> Any:
        """Load a batch, perhaps in a worker."""

    def finish(self, batch: Any) -> dict:
        """Give it the host's format, in the main process."""


def seed_globally(seed: int) -> None:
    """Seed the generators that the host's transforms and batch augmentations draw from."""
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)


def derive_seed(*parts: int) -> int:
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


class SampleReader:
    """Loads image by image through the data set's own pipeline, as the host does."""

    needs_workers = True

    def __init__(self, dataset: Any, collate: Callable) -> None:
        self._dataset, self._collate = dataset, collate

    def __getitem__(self, request: Request) -> Any:
        seed_globally(request.seed)
        rows = request.rows.tolist()
        if request.labels is None:
            return self._collate([self._dataset[row] for row in rows])
        return self._collate([self._dataset.load(*drawn) for drawn in zip(rows, request.labels.tolist())])

    def finish(self, batch: Any) -> dict:
        return batch


class Requests:
    """Carries the epoch to the workers with each batch, as nothing set on a data set reaches them."""

    def __init__(self, stock: DataLoader, seed: int) -> None:
        self._stock, self.seed, self.epoch = stock, seed, 0
        self.index_sampler: Any = getattr(stock.batch_sampler, 'sampler', stock.sampler)

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch
        if hasattr(self.index_sampler, 'set_epoch'):
            self.index_sampler.set_epoch(epoch)

    def __len__(self) -> int:
        return len(self._stock)

    def __iter__(self) -> Iterator[Request]:
        rank, world_size = get_dist_info()
        dataset: Any = self._stock.dataset
        mixed = as_open_sampling(dataset)
        served = 0
        for number, indices in enumerate(self._stock.batch_sampler or ()):
            rows, labels = np.asarray(indices, dtype=np.int64), None
            if mixed is not None:
                # An infinite sampler never ends its epoch, so count its passes over the data.
                passes = served * world_size // len(dataset)
                rows, labels = mixed.draw(rows, self.epoch + passes, self.seed)
            served += len(rows)
            yield Request(rows, labels, derive_seed(self.seed, self.epoch, rank, number))


def _unchanged(batch: Any) -> Any:
    return batch


class EpochLoader:
    """Stands in for the ``DataLoader`` that the host built, with its data set, sampler and worker settings."""

    def __init__(self, stock: DataLoader, seed: int, reader: Reader | None = None) -> None:
        self.stock, self.dataset, self.batch_size = stock, stock.dataset, stock.batch_size
        self.sampler = Requests(stock, seed)
        self.reader: Any = reader or SampleReader(stock.dataset, stock.collate_fn)
        self.num_workers = stock.num_workers if self.reader.needs_workers else 0
        worker_settings = ('persistent_workers', 'prefetch_factor', 'timeout', 'multiprocessing_context')
        self._batches: DataLoader = DataLoader(
            self.reader,  # type: ignore[arg-type]
            sampler=self.sampler,
            batch_size=None,
            collate_fn=_unchanged,
            num_workers=self.num_workers,
            worker_init_fn=stock.worker_init_fn,
            pin_memory=stock.pin_memory and torch.cuda.is_available(),
            # Its own, or starting the workers would shift the random stream of a resumed run.
            generator=torch.Generator(),
            **{name: getattr(stock, name) for name in worker_settings if self.num_workers},
        )

    def __len__(self) -> int:
        return len(self.sampler)

    def __iter__(self) -> Iterator[dict]:
        # A generator, so that nothing starts when the iteration loop takes its iterator before any hook.
        for batch in self._batches:
            yield self.reader.finish(batch)


def index_sampler(loader: Any) -> Any:
    """The sampler that the config named."""
    if isinstance(loader, EpochLoader):
        return loader.sampler.index_sampler
    return getattr(loader.batch_sampler, 'sampler', loader.sampler)
