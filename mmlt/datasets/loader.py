"""A data loader whose every batch is a function of the seed, the epoch and its place in the epoch."""

import random
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from mmengine.dist import get_dist_info
from torch.utils.data import DataLoader

from .wrappers import as_mixed


class Request(NamedTuple):
    """A batch to load. For a ``MixedDataset`` the main process has already chosen its images and labels."""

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
        mixed = as_mixed(dataset)
        served = 0
        for number, indices in enumerate(self._stock.batch_sampler or ()):
            rows, labels = np.asarray(indices, dtype=np.int64), None
            if mixed is not None:
                # An infinite sampler never ends its epoch, so count its passes over the data.
                passes = served * world_size // len(dataset)
                rows, labels = mixed.draw(rows, self.epoch + passes, self.seed)
            served += len(indices)
            yield Request(rows, labels, derive_seed(self.seed, self.epoch, rank, number))


def _unchanged(batch: Any) -> Any:
    return batch


class EpochLoader(DataLoader):
    """The ``DataLoader`` that the host built, with its data set, sampler and worker settings, read by requests.

    Args:
        make_reader: gives a reader for the data set as it then is, or None to read it image by image.
    """

    sampler: Requests

    def __init__(self, stock: DataLoader, seed: int, make_reader: Callable[[], Reader | None] | None = None) -> None:
        super().__init__(
            stock.dataset,
            batch_size=stock.batch_size,
            sampler=Requests(stock, seed),
            collate_fn=stock.collate_fn,
            worker_init_fn=stock.worker_init_fn,
            pin_memory=stock.pin_memory and torch.cuda.is_available(),
            **_worker_settings(stock),
        )
        self.read_with(make_reader)

    def read_with(self, make_reader: Callable[[], Reader | None] | None) -> None:
        self._make_reader = make_reader
        # The host's hooks clear this name after they have changed the pipeline. The reader and its workers end.
        self._iterator: Any = None

    @property
    def reader(self) -> Any:
        if self._iterator is None:
            reader: Any = (self._make_reader and self._make_reader()) or SampleReader(self.dataset, self.collate_fn)
            self._iterator = DataLoader(
                reader,
                sampler=self.sampler,
                batch_size=None,
                collate_fn=_unchanged,
                worker_init_fn=partial(_start_worker, self.worker_init_fn),
                pin_memory=self.pin_memory,
                # Its own, or starting the workers would shift the random stream of a resumed run.
                generator=torch.Generator(),
                **(_worker_settings(self) if reader.needs_workers else {}),
            )
        return self._iterator.dataset

    def __len__(self) -> int:
        return len(self.sampler)

    def __iter__(self) -> Any:
        # A generator, so that nothing starts when the iteration loop takes its iterator before any hook.
        reader = self.reader
        with _warning_blocked():
            batches = iter(self._iterator)
        for batch in batches:
            yield reader.finish(batch)


def _start_worker(configured: Callable[[int], None] | None, worker: int) -> None:
    if hasattr(signal, 'SIGUSR1'):  # Slurm's warning reaches every process, and is for the main one
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    if configured:
        configured(worker)


@contextmanager
def _warning_blocked() -> Iterator[None]:
    """A spawned worker inherits this mask, which covers the seconds before ``_start_worker``."""
    if not hasattr(signal, 'SIGUSR1'):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _worker_settings(loader: DataLoader) -> dict[str, Any]:
    names = ('num_workers', 'persistent_workers', 'prefetch_factor', 'timeout', 'multiprocessing_context')
    return {name: getattr(loader, name) for name in names if loader.num_workers}


def index_sampler(loader: Any) -> Any:
    """The sampler that the config named."""
    if isinstance(loader, EpochLoader):
        return loader.sampler.index_sampler
    return getattr(loader.batch_sampler, 'sampler', loader.sampler)
