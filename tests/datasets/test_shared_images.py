import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from support import add_open_sampling, build, on_ranks, start, tiny_config, train, write_classes, write_image
from torch.utils.data import DataLoader

from mmlt.datasets.fast.free_memory import free_memory
from mmlt.datasets.fast.handover import Handover
from mmlt.datasets.fast.memory_file import MemoryFile
from mmlt.datasets.fast.shared_images import SharedImages
from mmlt.errors import UsageError

pytestmark = pytest.mark.skipif(sys.platform != 'linux', reason='needs Linux')
GB, SIDE, IMAGES = 1 << 30, 128, 32
PIXELS = IMAGES * SIDE * SIDE * 3  # 1.5 MB


@pytest.fixture(scope='module')
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp('photos')
    write_classes(folder / 'train', dict(blue=6, green=24, red=2), side=SIDE)
    return folder


def photo_config(photos, work_dir, **overrides):
    cfg = tiny_config(photos, work_dir, val_cfg=None, val_dataloader=None, val_evaluator=None, **overrides)
    cfg.train_dataloader.dataset.pipeline[1:1] = [
        dict(type='RandomResizedCrop', scale=16),
        dict(type='RandomFlip', prob=0.5),
        dict(type='ColorJitter', brightness=0.4, contrast=0.4, saturation=0.4),
    ]
    return cfg


def epochs(loader, count=3):
    for epoch in range(count):
        loader.sampler.set_epoch(epoch)
        yield [batch['inputs'].cpu() for batch in loader]
    loader._iterator = None


@pytest.mark.parametrize('workers', [0, 2])
def test_batches_are_the_same_with_the_cache_full_partial_or_off(photos, tmp_path, workers):
    cfg = photo_config(photos, tmp_path, train_dataloader=dict(num_workers=workers, persistent_workers=True))
    full, partial, off = (build(cfg, **{'speed.cache_mb': size}) for size in (None, 1, 0))
    expected = list(epochs(build(cfg, **{'speed.cache_mb': 0, 'train_dataloader.num_workers': 0}).train_dataloader))
    for runner in (full, partial, off):
        torch.testing.assert_close(list(epochs(runner.train_dataloader)), expected, rtol=0, atol=0)
    assert not torch.equal(expected[0][0], expected[1][0])
    assert PIXELS < full.shared_images.nbytes < 1.01 * PIXELS
    assert 0.9 * 2**20 < partial.shared_images.nbytes <= 2**20 and off.shared_images is None


@pytest.mark.skipif(torch.cuda.is_available(), reason='bit-for-bit results are promised on a CPU')
def test_small_images_and_mixup_train_the_same_without_memory(data, photos, tmp_path):
    cfg = tiny_config(data, tmp_path, augment=True, train_dataloader=dict(num_workers=1))
    cfg.model.train_cfg = dict(augments=dict(type='Mixup', alpha=1.0))
    add_open_sampling(cfg, photos / 'train')
    runs = [train(cfg, work_dir=f'{tmp_path}/{size}', speed=dict(cache_mb=size)) for size in (None, 0)]
    assert [run.train_dataloader.reader.needs_workers for run in runs] == [False, True]
    torch.testing.assert_close(*(run.model.state_dict() for run in runs), rtol=0, atol=0)


def test_a_second_set_of_workers_keeps_off_the_first_sets_trays():
    class Reader(list):
        handover = Handover(workers=1, batches_ahead=2)

        def __getitem__(self, index):
            sent = self.handover.send([np.full((2, 2, 3), index, np.uint8)])
            return sent, torch.is_tensor(sent)

    def begin():
        batches = iter(DataLoader(Reader(range(9)), batch_size=None, num_workers=1, collate_fn=lambda batch: batch))
        images, went_round = next(batches)
        assert images.shape == (1, 2, 2, 3) and not images.any()
        return batches, went_round

    (first, first_went_round), (second, second_went_round) = begin(), begin()
    assert second_went_round and not first_went_round
    assert [int(next(first)[0].max()) for _ in range(3)] == [1, 2, 3]
    del first, second  # with batches left in the trays
    assert not begin()[1]


def test_an_image_is_decoded_once_until_it_or_its_loading_changes(tmp_path, monkeypatch):
    path, decoded = tmp_path / 'train' / 'a' / 'one.bmp', []
    write_image(path, np.full((SIDE, SIDE, 3), 1))
    cfg = tiny_config(tmp_path, tmp_path / 'run', **{'train_dataloader.batch_size': 1})
    cfg.train_dataloader.dataset.pipeline[0] = dict(type='LoadImage')
    loader = build(cfg).train_dataloader
    step, record = loader.dataset.pipeline.transforms[0], loader.dataset.get_data_info(0)
    transform = type(step).transform
    monkeypatch.setattr(type(step), 'transform', lambda *arguments: decoded.append(1) or transform(*arguments))

    def read():
        assert loader.reader
        decoded.clear()
        [batch] = loader
        return batch['inputs'].shape[1], int(batch['inputs'].max()), len(decoded)

    assert [read(), read()] == [(3, 1, 1), (3, 1, 0)]
    before = path.stat()
    time.sleep(0.02)  # a tick of the file system's clock
    write_image(path, np.full((SIDE, SIDE, 3), 2))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` leaves it
    assert [read(), read()] == [(3, 2, 1), (3, 2, 0)]
    monkeypatch.setattr(loader.dataset, 'get_data_info', lambda row: dict(record, decoding={'background': 0}))
    assert read() == (3, 2, 1)
    step.grey, loader._iterator = True, None
    assert read() == (1, 2, 1)


def test_the_hosts_loading_step_names_a_bad_file(tmp_path):
    write_image(tmp_path / 'train' / 'a' / '1.png', np.zeros((SIDE, SIDE, 3)))
    (tmp_path / 'train' / 'a' / '2.png').write_text('not an image')
    with pytest.raises(UsageError, match=r'2\.png is corrupt'):
        list(build(photo_config(tmp_path, tmp_path / 'run')).train_dataloader)


def image_of(number):
    random = np.random.default_rng(number)
    return random.integers(256, size=(*random.integers(1, 20, 2), 3), dtype=np.uint8)


def key_of(number):
    return bytes([number % 3, 0, 0, 0]) + number.to_bytes(12, 'little')  # three buckets, so that chains are long


def fill(shared, seed):
    for number in np.random.default_rng(seed).permutation(200).tolist():
        if (stored := shared.get(key_of(number))) is None:
            shared.put(key_of(number), image_of(number))
        else:
            assert np.array_equal(stored, image_of(number))


def test_processes_fill_it_at_once():
    shared = SharedImages(MemoryFile())
    writers = [multiprocessing.get_context('fork').Process(target=fill, args=(shared, seed)) for seed in range(4)]
    for step in ('start', 'join'):
        for writer in writers:
            getattr(writer, step)()
    assert [writer.exitcode for writer in writers] == [0] * 4
    for number in range(200):
        assert np.array_equal(shared.get(key_of(number))[1:9, 2:5], image_of(number)[1:9, 2:5])


def test_ranks_share_one_copy(photos, tmp_path):
    cfg = photo_config(photos, tmp_path, **{'train_cfg.max_epochs': 3})
    for rank in on_ranks(cfg):
        assert PIXELS < rank['shared_bytes'] < 1.01 * PIXELS


def test_nothing_outlives_a_killed_run(photos, tmp_path):
    cfg = photo_config(photos, tmp_path / 'run', train_dataloader=dict(num_workers=1, persistent_workers=True))
    cfg.merge_from_dict({'train_cfg.max_epochs': 10**4, 'default_hooks.checkpoint.interval': 1})
    process, deadline = start(cfg, tmp_path / 'result'), time.monotonic() + 120
    while not (tmp_path / 'run' / 'epoch_1.pth').exists():
        assert process.is_alive() and time.monotonic() < deadline
        time.sleep(0.05)
    (worker,) = psutil.Process(process.pid).children()
    files = [str(link.readlink()) for link in Path(f'/proc/{worker.pid}/fd').iterdir()]
    os.kill(process.pid, signal.SIGKILL)
    # Its memory has no name, so it goes with the last process that holds it.
    assert sum(file.startswith('/memfd:mmlt') for file in files) == 3
    while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline
        time.sleep(0.2)


V1 = {'memory.limit_in_bytes': 8 * GB, 'memory.usage_in_bytes': 6 * GB, 'memory.stat': f'total_inactive_file {GB}'}
V2 = {'memory.max': 8 * GB, 'memory.high': 'max', 'memory.current': 7 * GB, 'memory.stat': f'active_file {GB}\nshmem 9'}


@pytest.mark.parametrize(
    ('group', 'folder', 'files', 'slurm', 'free'),
    [
        ('0::/', '', {'memory.max': 'max'}, {}, 100),
        ('0::/job/step', 'job', V2, {}, 2),
        ('0::/job', 'job', {**V2, 'memory.high': 7 * GB}, {}, 1),
        ('3:cpu:/\n4:memory:/docker/1', 'memory', V1, {}, 3),
        ('0::/', '', {}, dict(MEM_PER_NODE=20 * 1024), 20 - 5 - 2),
        ('0::/', '', {}, dict(MEM_PER_CPU=1024, CPUS_ON_NODE=10), 10 - 5 - 2),
        ('0::/', '', {}, dict(MEM_PER_GPU=8192, GPUS_ON_NODE=2), 16 - 5 - 2),
        ('0::/', '', {}, dict(MEM_PER_NODE=0), 100),
    ],
)
def test_free_memory_is_what_the_job_may_use(tmp_path, monkeypatch, group, folder, files, slurm, free):
    files = {f'sys/fs/cgroup/{folder}/{name}': text for name, text in files.items()}
    files |= {'proc/meminfo': f'MemAvailable: {100 << 20} kB', 'proc/self/status': f'VmRSS:\t{1 << 20} kB'}
    for name, text in {**files, 'proc/self/cgroup': group}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'{text}\n')
    monkeypatch.setattr(os, 'environ', {f'SLURM_{name}': str(value) for name, value in slurm.items()})
    assert free_memory(held=5 * GB, ranks=2, root=tmp_path) == free * GB


@pytest.mark.parametrize(('limit', 'megabytes'), [(None, 10), (100 << 20, 16)])
def test_it_leaves_as_much_free_as_it_takes(monkeypatch, limit, megabytes):
    monkeypatch.setattr('mmlt.datasets.fast.shared_images._ALWAYS_FREE', 4 << 20)
    monkeypatch.setattr('mmlt.datasets.fast.shared_images.free_memory', lambda held, ranks: (20 << 20) - held)
    shared = SharedImages(MemoryFile(), limit)
    for number in range(100):
        shared.put(key_of(number), np.zeros((256, 256, 3), np.uint8))
    assert megabytes - 0.2 < shared.nbytes / 2**20 <= megabytes


def test_a_spawned_worker_shares_the_memory_and_outlives_slurms_warning(photos, tmp_path):
    # Like 'spawn', this sends the reader by pickle and leaves no handler; it only starts sooner.
    multiprocessing.get_context('forkserver').set_forkserver_preload(['mmlt', 'mmpretrain.engine', 'torch._dynamo'])
    cfg = photo_config(photos, tmp_path)
    expected = list(epochs(build(cfg).train_dataloader))
    runner = build(
        cfg, train_dataloader=dict(num_workers=1, persistent_workers=True, multiprocessing_context='forkserver')
    )
    found = []
    for batches in epochs(runner.train_dataloader):
        found.append(batches)
        os.kill(runner.train_dataloader._iterator._iterator._workers[0].pid, signal.SIGUSR1)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert runner.shared_images.nbytes > PIXELS
