import shutil

import numpy as np
import pytest

from mmlt.datasets import CIFAR100BGR, ImageNetLT, INaturalist2018, PlacesLT
from mmlt.errors import UsageError
from mmlt.prior import shot_groups


def touch(paths):
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


@pytest.mark.parametrize('listed', ['.', 'flat'])
@pytest.mark.parametrize('stored', ['.', 'flat'])
def test_imagenet_lists_work_with_either_layout(unpacked, tmp_path, listed, stored):
    def lines(form):
        return (unpacked('split-lists') / form / 'ImageNet_LT_test.txt').read_text().splitlines()[::500]

    (tmp_path / 'ImageNet_LT_test.txt').write_text('\n'.join(lines(listed)))
    files = [tmp_path / line.split()[0] for line in lines(stored)]
    touch(files)
    dataset = ImageNetLT(tmp_path, 'test')
    assert [dataset.get_data_info(i)['img_path'] for i in range(100)] == list(map(str, files))
    assert dataset.get_gt_labels().tolist() == list(range(0, 1000, 10))


def test_places_lt_has_the_published_groups(unpacked, tmp_path):
    lines = (unpacked('split-lists') / 'Places_LT_train.txt').read_text().splitlines()
    shutil.copy(unpacked('split-lists') / 'Places_LT_train.txt', tmp_path)
    touch(tmp_path / lines[index].split()[0] for index in (0, 31250, -1))
    dataset = PlacesLT(tmp_path, 'train')
    assert [mask.sum() for mask in shot_groups(np.bincount(dataset.get_gt_labels())).values()] == [131, 163, 71]
    assert dataset.CLASSES[0] == 'airfield'
    assert len(dataset.get_subset(7)) == 7 and len(dataset) == 62500


def test_missing_data_says_what_to_download(tmp_path):
    with pytest.raises(UsageError, match=r'Download iNaturalist18_train\.txt .* into'):
        INaturalist2018(tmp_path)
    (tmp_path / 'iNaturalist18_train.txt').write_text('train_val2018/a.jpg 5\n')
    with pytest.raises(UsageError, match=r'line 1: there is no image .* train_val2018/ folder'):
        INaturalist2018(tmp_path)
    with pytest.raises(UsageError, match=r'Download https://\S+cifar-100-python'):
        CIFAR100BGR(str(tmp_path), download=False)
