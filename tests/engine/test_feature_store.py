import multiprocessing
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from mmlt.engine.feature_store import FeatureStore
from mmlt.errors import UsageError


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path / 'cache'))
    monkeypatch.setenv('MMLT_STORE_MB', '1')
    return FeatureStore(b'method')


def put(store, numbers, width=4):
    keys = [str(number).encode() for number in numbers]
    store.write(keys, np.array(numbers)[:, None] + np.zeros(width))
    return keys


def test_keys_follow_content_decoding_and_method(store, tmp_path):
    for name, content in dict(a=b'1', b=b'1', c=b'2').items():
        (tmp_path / name).write_bytes(content)
    a, b, c, missing = (dict(img_path=str(tmp_path / name)) for name in 'abcd')
    assert store.key(a) == store.key(b)
    pixels = [dict(img=np.zeros(shape, np.uint8)) for shape in ((2, 8, 3), (4, 4, 3))]
    keys = [*map(store.key, [a, c, {**a, 'decoding': dict(x=1)}, *pixels]), FeatureStore(b'other').key(a)]
    assert len(set(keys)) == 6
    assert store.key(missing) is None and FeatureStore(None).key(a) is None


def test_the_oldest_go_at_the_bound(store):
    keys = [key for start in range(0, 800, 20) for key in put(store, range(start, start + 20), 1000)]
    kept = [vector[0] for vector in store.read(keys) if vector is not None]
    assert len(kept) > 150 and kept == list(range(800 - len(kept), 800))
    assert store.path.stat().st_size < 1.2 * 2**20


def test_deleting_or_damaging_it_costs_only_time(store, capsys):
    keys = put(store, [1, 2])
    with closing(sqlite3.connect(store.path)) as database, database:
        database.execute('UPDATE features SET vector = zeroblob(16) WHERE key = ?', keys[:1])
    assert [vector is None for vector in store.read(keys)] == [True, False]
    shutil.rmtree(store.path.parent)
    assert store.read(keys) == [None, None]
    assert store.read(put(store, [7]))[0].tolist() == [7] * 4
    store.path.write_bytes(b'no database' * 99)
    assert store.read(put(store, [7])) == [None]
    assert capsys.readouterr().out.count('Going on without') == 1


def test_processes_share_it(store):
    def fill(start):
        for number in range(start, 60, 3):
            put(store, [number])

    processes = [multiprocessing.get_context('fork').Process(target=fill, args=(start,)) for start in range(3)]
    for step in ('start', 'join'):
        for process in processes:
            getattr(process, step)()
    assert [vector[0] for vector in store.read([str(number).encode() for number in range(60)])] == list(range(60))


def test_a_bound_that_is_no_number(monkeypatch):
    monkeypatch.setenv('MMLT_STORE_MB', '2GB')
    with pytest.raises(UsageError, match='whole number of megabytes'):
        FeatureStore(b'method')
