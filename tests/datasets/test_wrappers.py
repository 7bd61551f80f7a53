import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mmpretrain.datasets import BaseDataset
from mmpretrain.registry import DATASETS
from support import write_image

from mmlt.datasets import LongTailDataset, OpenSamplingDataset, RebalancingSampler
from mmlt.datasets.labels import labels_of
from mmlt.datasets.pools import open_pool
from mmlt.errors import UsageError

pytestmark = pytest.mark.core
PACK = [dict(type='PackInputs')]


@DATASETS.register_module()
class InMemory(BaseDataset):
    def __init__(self, labels, image=None, pipeline=PACK):
        self.labels, self.image = labels, np.zeros((8, 8, 3), np.uint8) if image is None else image
        super().__init__(ann_file='', pipeline=pipeline, serialize_data=False)

    def load_data_list(self):
        return [dict(img=self.image, gt_label=int(label)) for label in self.labels]


def test_long_tail_split_is_the_fields_index_for_index():
    labels = np.random.default_rng(1).permutation(np.arange(1000) % 10)
    np.random.seed(0)
    expected = []
    for j in range(10):
        members = np.where(labels == j)[0]
        np.random.shuffle(members)
        expected += members[: int(100 * (1 / 50) ** (j / 9))].tolist()
    dataset = LongTailDataset(InMemory(labels), 50)
    assert dataset.indices.tolist() == expected
    assert dataset[len(dataset) - 1]['data_samples'].gt_label == 9


def test_labels_are_seen_through_stacked_wrappers():
    tail = dict(type='LongTailDataset', imbalance_ratio=2, dataset=InMemory([0, 0, 1, 1]))
    both = dict(type='ConcatDataset', datasets=[tail, InMemory([2])])
    dataset = DATASETS.build(dict(type='RepeatDataset', times=2, dataset=DATASETS.build(tail)))
    assert labels_of(dataset).tolist() == [0, 0, 1] * 2
    assert labels_of(dataset, distinct=True).tolist() == [0, 0, 1]
    assert labels_of(DATASETS.build(both)).tolist() == [0, 0, 1, 2]


def red_pool(kind, folder):
    rgb = np.zeros((3, 20, 12, 3), np.uint8) + np.array([255, 0, 0], np.uint8)
    if kind == 'dataset':
        return dict(type='InMemory', labels=[0, 0], image=rgb[0])
    if kind in ('folder', 'file dataset'):
        write_image(folder / 'deep' / 'a.PNG', rgb[0, ..., ::-1])
        (folder / '._a.png').write_text('not an image')
        files = dict(type='CustomDataset', data_root=str(folder / 'deep'), with_label=False)
        return folder if kind == 'folder' else files
    forms = {'npy': rgb, 'nchw': rgb.transpose(0, 3, 1, 2), 'rgba': np.concatenate([rgb, rgb[..., :1]], axis=3)}
    np.save(folder / 'pool.npy', forms[kind])
    return folder / 'pool.npy'


@pytest.mark.parametrize('kind', ['folder', 'npy', 'nchw', 'rgba', 'dataset', 'file dataset'])
def test_pool_images_take_the_closed_sets_colour_order_and_size(kind, data, tmp_path):
    files = dict(type='CustomDataset', data_root=str(data / 'train'), pipeline=[dict(type='LoadImageFromFile'), *PACK])
    grey = InMemory([0, 1], np.zeros((8, 8), np.uint8))
    for closed, red in ((files, [0, 0, 255]), (InMemory([0, 1]), [255, 0, 0]), (grey, [76])):
        image = OpenSamplingDataset(closed, red_pool(kind, tmp_path))[1]['inputs']
        assert image.shape == (len(red), 8, 8) and image[:, 0, 0].tolist() == red


def test_labels_follow_gamma_and_an_image_that_comes_twice_gets_two(pool):
    dataset = OpenSamplingDataset(InMemory([1] * 70 + [0] * 20 + [2] * 10), pool, ratio=2.0)
    drawn = []
    for epoch in range(200):
        rows, labels = dataset.draw(np.arange(300), epoch, seed=0)
        assert sorted(rows[labels < 3]) == list(range(100))
        assert len(set(zip(rows[labels >= 3], labels[labels >= 3]))) > 96 == len(set(rows[labels >= 3]))
        drawn += labels[labels >= 3].tolist()
    assert np.bincount(drawn)[3:] / len(drawn) == pytest.approx([6 / 14, 1 / 14, 7 / 14], abs=0.01)


def test_a_pickled_npy_pool_carries_no_pixels(pool):
    assert len(pickle.dumps(open_pool(pool))) < 1000


@pytest.mark.parametrize(
    ('array', 'message'),
    [(np.zeros((2, 8, 8, 3)), 'Save uint8'), (np.zeros(5, np.uint8), 'Save uint8'), (np.array([{}]), 'of numbers')],
)
def test_bad_npy_pools_are_refused(array, message, tmp_path):
    np.save(tmp_path / 'pool.npy', array)
    with pytest.raises(UsageError, match=message):
        open_pool(tmp_path / 'pool.npy')


def test_missing_and_empty_pools_are_refused(tmp_path):
    with pytest.raises(UsageError, match='download it from'):
        open_pool(tmp_path / 'absent.npy')
    with pytest.raises(UsageError, match='holds no images'):
        open_pool(tmp_path)


@given(
    st.lists(st.integers(0, 40), min_size=2, max_size=6).filter(any), st.sampled_from([0, 0.5, 1]), st.integers(0, 9)
)
def test_sampler_gives_each_class_its_share(counts, q, epoch):
    labels = np.repeat(range(len(counts)), counts)
    sampler = RebalancingSampler(InMemory(labels), q=q, seed=0)
    sampler.set_epoch(epoch)
    wanted = np.array([n**q if n else 0 for n in counts])
    drawn = np.bincount(labels[list(sampler)], minlength=len(counts))
    assert drawn.sum() == len(labels)
    assert np.abs(drawn - len(labels) * wanted / wanted.sum()).max() < 1


def test_sampler_schedules():
    def powers(**settings):
        sampler = RebalancingSampler(InMemory([0, 1]), seed=0, **settings)
        sampler.total_epochs = 5
        return [sampler.power(epoch) for epoch in range(5)]

    assert powers(progressive=True) == [1, 0.75, 0.5, 0.25, 0]
    assert powers(start=0.6) == [1, 1, 1, 0, 0]
    with pytest.raises(UsageError, match='LongTailHook'):
        RebalancingSampler(InMemory([0, 1]), start=0.5, seed=0).set_epoch(0)


def test_sampler_keeps_each_open_slot_once(pool):
    dataset = OpenSamplingDataset(InMemory([0] * 9 + [1]), pool, ratio=2.0)
    rows, labels = dataset.draw(np.array(list(RebalancingSampler(dataset, seed=0))), 0, 0)
    assert np.bincount(labels)[:2].tolist() == [5, 5]
    assert len(set(rows[labels >= 2])) == 20
