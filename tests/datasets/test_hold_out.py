import copy
import csv
import pickle
import shutil

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from made_up import TEST, TRAIN, contents, each, noise, rows, write
from support import write_image

from mmlt.datasets import UserImages
from mmlt.datasets.digests import digest
from mmlt.datasets.files import look_alikes
from mmlt.datasets.files.facts import FACTS
from mmlt.datasets.files.hold_out import hold_out
from mmlt.errors import UsageError
from mmlt.record import RunRecord

MANY = TRAIN * 4
#: What commit 443a1f2 held out of ``each('{c}/p{i}.png', MANY)``.
BY_NAME = [f'{name}/p{i}.png' for i, name in enumerate(MANY) if i in (1, 2, 6, 8, 24, 27, 28, 32, 35)]


def both(root, **options):
    return UserImages(root, 'train', **options), UserImages(root, 'test', **options)


def checkpoint_of(root, path, **facts):
    train, test = both(root)
    facts = dict(classes=train.CLASSES, trained=train.digests(), held_out=test.held_out) | facts
    checkpoint = {}
    RunRecord(**facts).write(checkpoint)
    torch.save(checkpoint, path)
    return str(path)


def old_checkpoint(path, classes, class_counts=None, **meta):
    ours = {'mmlt': dict(version=1, class_counts=class_counts)} if class_counts else {}
    torch.save({'meta': {'dataset_meta': dict(classes=tuple(classes)), **ours, **meta}}, path)
    return str(path)


def scene(name, light=1.0, side=48):
    return light * cv2.resize(noise(name, 8).astype(np.uint8), (side, side), interpolation=cv2.INTER_CUBIC)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 40)), min_size=1, max_size=80), st.randoms())
def test_groups_stay_whole_and_every_class_keeps_a_training_image(images, random):
    labels, groups = np.array(images).T
    lots = np.array(random.sample(range(1000), len(labels)))
    held = hold_out(labels, groups, lots)
    assert set(labels[~held]) == set(labels) and set(groups[held]).isdisjoint(groups[~held])
    assert np.array_equal(hold_out(labels[::-1], 99 - groups[::-1], lots[::-1]), held[::-1])
    single = hold_out(labels, np.arange(len(labels)), lots)
    fifths = [min(-(-count // 5), count - 1) if count else 0 for count in np.bincount(labels)]
    assert np.bincount(labels[single], minlength=len(fifths)).tolist() == fifths


def test_the_draw_goes_by_content(tmp_path):
    train, test = both(write(tmp_path, *each('{c}/p{i}.png', MANY)))
    assert (len(train), len(test)) == (27, 9) and set(test.held_out) == set(test.digests())
    assert test.digests().tolist() == [digest((tmp_path / path).read_bytes()) for path in contents(test)]
    assert test.get_subset([2, 0]).digests().tolist() == test.digests()[[2, 0]].tolist()
    for index, path in enumerate(list(tmp_path.glob('*/*'))):
        path.rename(path.with_name(f'new{index}.png'))
    assert set(UserImages(tmp_path, 'val').digests()) == set(test.digests())


def test_copies_look_alikes_and_groups_stay_on_one_side(tmp_path):
    table = 'image,label,patient\n'
    for i, name in enumerate(MANY):
        write_image(tmp_path / f'{i}-a.png', scene(i))
        write_image(tmp_path / f'{i}-b.jpg', scene(i, light=0.4, side=70))
        shutil.copy(tmp_path / f'{i}-a.png', tmp_path / f'{i}-c.png')
        write_image(tmp_path / f'{i}-d.png', scene(f'another view of {i}'))
        table += f'{i}-a,{name},{i}\n{i}-b,{name},\n{i}-c,{name},NA\n{i}-d,{name},{i}\n'
    train, test = both(write(tmp_path, files={'labels.csv': table}), group='patient')
    objects = [[path.partition('-')[0] for path in contents(part)] for part in (train, test)]
    assert set(objects[0]).isdisjoint(objects[1]) and 24 <= len(test) <= 36
    assert len(set(zip(objects[0], train.groups()))) == len(set(objects[0])) == len(set(train.groups()))
    assert test.leak_note() == ''
    assert len(copy.deepcopy(train).groups()) == len(pickle.loads(pickle.dumps(train)).digests()) == len(train)


def test_classes_that_look_the_same_throughout_are_still_scored(tmp_path):
    for i, name in enumerate(MANY):
        write_image(tmp_path / name / f'{i}.png', scene(name, light=0.5 + i / 100))
    assert UserImages(tmp_path, 'test').leak_note().startswith('9 of the 9 test images have a look-alike')


def test_a_likeness_that_a_whole_class_shares_joins_nothing(tmp_path):
    for i, name in enumerate(['ash'] * 20 + ['elm'] * 15):
        write_image(tmp_path / name / f'{i}.png', scene(name, 0.6, 16) + 0.3 * noise(i, 16))
    train, test = both(tmp_path)
    assert np.bincount(test.get_gt_labels()).tolist() == [4, 3] and len(set(train.groups())) == 28


def test_a_large_class_is_searched_in_parts(monkeypatch):
    monkeypatch.setattr(look_alikes, '_ALL_PAIRS', 100)
    monkeypatch.setattr(look_alikes, '_LEAF', 100)
    random, facts = np.random.default_rng(0), np.zeros(1000, FACTS)
    facts['thumbnail'] = np.tile(random.integers(240, size=(500, 16, 16)), (2, 1, 1)) + random.integers(
        9, size=(1000, 16, 16)
    )
    facts['digest'] = random.permutation(1000)
    groups = look_alikes.look_alike_groups(facts, np.zeros(1000, int), np.arange(1000))
    assert np.array_equal(groups[:500], groups[500:]) and len(set(groups)) == 500


def test_a_leak_in_the_users_own_split_is_named(tmp_path):
    table = rows('image,label,split,site', 'p{i},{c},train,{i}') + rows('', 't{i},{c},test,new', TEST * 2)
    write(tmp_path, *each('p{i}.png'), *each('t{i}.png', TEST * 2), files={'a.csv': table})
    assert UserImages(tmp_path, 'test', group='site').leak_note() == ''
    shutil.copy(tmp_path / 'p8.png', tmp_path / 't0.png')
    write_image(tmp_path / 'p4.png', scene('elm'))
    write_image(tmp_path / 't1.png', scene('elm', light=0.7))
    write(tmp_path, files={'a.csv': table.replace('t2,oak,test,new', 't2,oak,test,3')})
    train, test = both(tmp_path, group='site')
    assert test.leak_note().startswith('3 of the 6 test images have a copy or a look-alike or a --group mate in')
    assert train.leak_note() == '' and not len(test.held_out)


def test_tiles_stay_on_one_side_without_their_column(unpacked):
    with (unpacked('magnetic-tile') / 'labels.csv').open() as file:
        tile_of = {row['image']: row['tile'] for row in csv.DictReader(file)}
    train, test = ([tile_of[path] for path in contents(part)] for part in both(unpacked('magnetic-tile')))
    assert np.isin(test, train).mean() < 0.12 and 0.18 < len(test) / len(tile_of) < 0.24


def test_a_fifth_of_cifar_is_held_out(unpacked):
    train, test = (np.bincount(part.get_gt_labels()) for part in both(unpacked('cifar10-lt') / 'train'))
    assert test / (train + test) == pytest.approx(0.2, abs=0.015)


def test_a_model_is_scored_on_its_own_held_out_images(tmp_path):
    root = write(tmp_path / 'data', *each('{c}/p{i}.png', MANY))
    checkpoint = checkpoint_of(root, tmp_path / 'model.pth', decoding={'uint16': [0.0, 7.0]})
    train, test = both(root)
    (root / next(iter(contents(test)))).unlink()
    for path in list(contents(train))[::2]:
        (root / path).rename(root / path.replace('/p', '/q'))
    write(root, *each('{c}/new{i}.png', MANY))
    later_train, later = both(root, checkpoint=checkpoint)
    assert later.digests().tolist() == test.digests()[1:].tolist() and len(later_train) == 27 + 36
    assert later.get_data_info(0)['decoding'] == {'uint16': [0, 7]}

    second_stage = UserImages(root, 'test', started_from=checkpoint).digests()
    assert set(second_stage) > set(later.digests()) and set(second_stage).isdisjoint(train.digests())

    for path in contents(later):
        (root / path).unlink()
    fresh = set(UserImages(root, 'test').digests())
    assert set(UserImages(root, 'test', checkpoint=checkpoint).digests()) == fresh - set(train.digests()) != fresh
    for path in root.glob('*/new*'):
        path.unlink()
    with pytest.raises(UsageError, match='trained on every image'):
        UserImages(root, 'test', checkpoint=checkpoint)


@pytest.mark.parametrize(
    ('classes', 'folders', 'labels'),
    [
        (['oak', 'Elm', 'ash'], ['ash', 'elm'], [2, 1]),
        (['0', '1', '10', '2'], ['10', '2.0'], [2, 3]),
        (['oak', 'elm', 'ash'], ['0', '2'], [0, 2]),
        (['A', 'a', 'b'], ['B', 'a'], [2, 1]),
        (['oak', 'elm'], ['ash', 'elm'], None),
        (['oak', 'elm'], ['x', 'y'], None),
        (['oak', 'elm'], ['1', '2'], None),
        (['10', '20'], ['0', '1'], None),
    ],
)
@pytest.mark.parametrize('listed', [False, True])
def test_labels_come_from_the_model(tmp_path, classes, folders, labels, listed):
    files = {'test.txt': ''.join(f'{name}/1.png {name}\n' for name in folders)} if listed else {}
    root = write(tmp_path / 'data', *(f'test/{name}/1.png' for name in folders), files=files)
    checkpoint = old_checkpoint(tmp_path / 'model.pth', classes, [1] * len(classes))
    if labels is None:
        with pytest.raises(UsageError, match=r'the model has no class.*--class-pairs'):
            UserImages(root, 'test', checkpoint=checkpoint)
    else:
        dataset = UserImages(root, 'test', checkpoint=checkpoint)
        assert (dataset.CLASSES, dataset.get_gt_labels().tolist(), dataset.decoding) == (tuple(classes), labels, {})


def test_the_user_may_pair_the_classes(tmp_path):
    root = write(tmp_path / 'data', 'test/n01/1.png', 'test/n02/1.png', 'test/oak/1.png')
    options = dict(checkpoint=old_checkpoint(tmp_path / 'model.pth', TEST), class_pairs=str(tmp_path / 'pairs.csv'))
    write(tmp_path, files={'pairs.csv': 'folder,class\nN01,elm\nn02,0\n'})
    assert UserImages(root, 'test', **options).get_gt_labels().tolist() == [1, 0, 2]
    write(tmp_path, files={'pairs.csv': 'n01,elm\nn02,fir\n'})
    with pytest.raises(UsageError, match="line 2: 'fir' is neither"):
        UserImages(root, 'test', **options)


@pytest.mark.parametrize('layout', ['folders', 'no record', 'eval folder', 'split column'])
def test_format_1_keeps_its_hold_out_by_name_or_is_refused(tmp_path, layout):
    prefix = 'train/' * (layout == 'eval folder')
    paths = each(prefix + '{c}/p{i}.png', MANY)
    root = write(tmp_path / 'data', *paths, *each('eval/{c}/{i}.png', TEST) * (layout == 'eval folder'))
    table = 'image,label,split\n' + ''.join(
        f'{p},{p[:3]},{"train" if i % 5 else "test"}\n' for i, p in enumerate(paths)
    )
    write(root, files={'labels.csv': table} if layout == 'split column' else {})
    facts = dict(cfg="type='UserImages'") if layout == 'no record' else dict(class_counts=[12, 9, 6])
    checkpoint = old_checkpoint(tmp_path / 'model.pth', TEST, **facts)
    for option in ('checkpoint', 'started_from'):
        assert set(contents(UserImages(root, 'test', **{option: checkpoint}))) == {prefix + path for path in BY_NAME}
    for path in paths[:2]:
        (root / path).unlink()
    write(
        root,
        files={'labels.csv': table.replace(f'{paths[0]},ash,test\n{paths[1]},ash,train\n', '')}
        if layout == 'split column'
        else {},
    )
    if layout == 'eval folder':
        assert list(contents(UserImages(root, 'test', checkpoint=checkpoint))) == each('eval/{c}/{i}.png', TEST)
    elif layout != 'no record':
        with pytest.raises(UsageError, match='training images could be scored'):
            UserImages(root, 'test', checkpoint=checkpoint)
