import hashlib
import pickle
import tarfile

import numpy as np
import pytest

from mmlt.datasets import CIFAR10BGR, CIFAR100BGR


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


@pytest.mark.parametrize(('kind', 'labels'), [(CIFAR10BGR, 'labels'), (CIFAR100BGR, 'fine_labels')])
def test_an_archive_in_the_official_form_is_read_as_bgr(kind, labels, tmp_path, monkeypatch):
    folder, archive = tmp_path / kind.base_folder, tmp_path / kind.filename
    folder.mkdir()
    planes = np.random.default_rng(0).integers(256, size=(2, 3, 32, 32), dtype=np.uint8)  # red, green, blue
    (folder / 'batch').write_bytes(pickle.dumps({'data': planes.reshape(2, -1), labels: [1, 0]}))
    (folder / 'names').write_bytes(pickle.dumps({kind.meta['key']: ['cat', 'dog']}))
    with tarfile.open(archive, 'w:gz') as tar:
        tar.add(folder, kind.base_folder)
    files = [['batch', md5(folder / 'batch')]]
    meta = dict(kind.meta, filename='names', md5=md5(folder / 'names'))
    for name, value in dict(
        url=archive.as_uri(), tgz_md5=md5(archive), train_list=files, test_list=files, meta=meta
    ).items():
        monkeypatch.setattr(kind, name, value)
    dataset = kind(str(tmp_path / 'data'), 'train')
    assert dataset.get_gt_labels().tolist() == [1, 0]
    assert np.array_equal(dataset.get_data_info(1)['img'], np.dstack([planes[1, 2], planes[1, 1], planes[1, 0]]))
