import csv
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mmpretrain import ImageClassificationInferencer
from mmpretrain.datasets import BaseDataset
from mmpretrain.registry import DATASETS
from PIL import Image
from support import add_open_sampling, tiny_config, write_classes, write_image

import mmlt
from mmlt.analysis.model import find_run
from mmlt.analysis.unknown import threshold_for
from mmlt.errors import UsageError
from mmlt_cli import main

LONGER = dict(train_cfg=dict(max_epochs=10))
TDE = {'model.head.type': 'TDEHead', 'optim_wrapper.optimizer.lr': 0.005}


def predicted(run, *arguments):
    main(['predict', str(run), *map(str, arguments), '--out', 'out/labels.csv'])
    with Path('out/labels.csv').open(encoding='utf-8', newline='') as file:
        return list(csv.DictReader(file))


@pytest.mark.core
@pytest.mark.parametrize('settings', [{}, TDE], ids=['linear', 'tde'])
def test_rows_agree_with_the_hosts_inferencer_and_need_none_of_the_data(project, settings):
    run = project(**LONGER, **settings)
    shutil.move('photos/test', 'pile')
    shutil.rmtree('photos')
    write_image('pile/grey.png', np.full((8, 8, 3), 128))
    rows = predicted(run, 'pile', '--top', '2')
    paths = sorted(map(str, Path('pile').absolute().rglob('*.png')))
    assert list(rows[0]) == ['image', 'class', 'confidence', 'unknown', 'class_2', 'confidence_2', 'error']
    assert [row['image'] for row in rows] == paths
    for row, theirs in zip(rows, ImageClassificationInferencer(*map(str, find_run(run)))(paths)):
        assert row['class'] == theirs['pred_class'] != row['class_2']
        own = float(row['confidence']), float(row['confidence_2'])
        assert own == pytest.approx(sorted(theirs['pred_scores'])[:0:-1], abs=1e-4)
    assert [Path(row['image']).name for row in rows if row['unknown'] == 'true'] == ['grey.png']


def test_a_bad_file_gets_its_own_row(project):
    run = project(**LONGER)
    good = predicted(run, 'photos/train')
    broken = [Path(good[row]['image']) for row in (0, 9, 10, 31)]
    for path in broken:
        path.write_text('not an image')
    for before, after in zip(good, predicted(run, 'photos/train'), strict=True):
        if Path(before['image']) in broken:
            assert (after['class'], after['unknown']) == ('', 'true') and 'corrupt' in after['error']
        else:
            assert after == before


def test_python_takes_paths_and_images_and_target_shares(project):
    model, path = mmlt.load(project()), 'photos/test/red/0.png'
    assert model.classes == ['blue', 'green', 'red']
    rows = model.predict([path, Image.open(path), np.asarray(Image.open(path))], top=3)
    assert len({(row['class'], round(row['confidence'], 5), row['unknown']) for row in rows}) == 1

    def chances(row):
        by_name = {row[f'class{rank}']: row[f'confidence{rank}'] for rank in ('', '_2', '_3')}
        return np.array([float(by_name[name]) for name in model.classes])

    expected = chances(rows[0]) * [1 / 6, 1 / 24, 8 / 2]
    [shifted] = model.predict(path, top=3, target_shares=dict(blue=1, green=1, red=8))
    assert chances(shifted) == pytest.approx(expected / expected.sum(), abs=1e-5)
    Path('shares.csv').write_text('class,share\nblue,1\ngreen,1\nred,8\n')
    [row] = predicted('work_dirs/tiny', path, '--top', '3', '--target-shares', 'shares.csv')
    assert chances(row) == pytest.approx(chances(shifted), abs=1e-4)
    with pytest.raises(UsageError, match='uint8 RGB'):
        model.predict(np.zeros((8, 8, 3)))


@DATASETS.register_module()
class RGBInMemory(BaseDataset):
    def load_data_list(self):
        folders = enumerate(sorted(Path(self.data_root).iterdir()))
        return [dict(img=np.array(Image.open(path)), gt_label=j) for j, folder in folders for path in folder.iterdir()]


def test_photos_reach_a_model_whose_data_was_rgb_in_memory(project):
    def loader(split):
        dataset = dict(type='RGBInMemory', ann_file='', data_root=f'photos/{split}', pipeline=[dict(type='PackInputs')])
        return dict(dataset=dataset)

    loaders = dict(train_dataloader=loader('train'), val_dataloader=loader('test'), test_dataloader=loader('test'))
    run = project(**loaders, **LONGER, **{'data_preprocessor.to_rgb': False})
    write_classes('large', dict(blue=1, red=1), side=30)
    assert [row['class'] for row in predicted(run, 'large')] == ['0', '2']


def test_find_rare_ranks_the_tail_first_and_leaves_out_what_is_labelled(project):
    run = project(train_cfg=dict(max_epochs=30))
    write_classes('pile', dict(blue=9, green=40, red=3), seed=7)
    shutil.copy('photos/train/red/0.png', 'pile/red/trained.png')
    shutil.copy('pile/red/0.png', 'pile/red/0 again.png')
    picks = [Path(row['image']) for row in predicted(run, 'pile', '--find-rare', '5')]
    assert [path.parent.name for path in picks] == ['red'] * 3 + ['blue'] * 2
    assert len({path.read_bytes() for path in [*picks, Path('pile/red/trained.png')]}) == 6


def test_names_stay_text_and_labels_are_never_overwritten(project):
    for split in ('train', 'test'):
        Path('photos', split, 'green').rename(Path('photos', split, '=1+1'))
    run = project(**LONGER)
    assert {row['class'] for row in predicted(run, 'photos/test/=1+1')} == {"'=1+1"}
    Path('out/labels.csv').write_text('image,class\na.png,cat\n')
    with pytest.raises(SystemExit, match='something other than predictions'):
        predicted(run, 'photos')


@given(st.integers(0, 999))
def test_the_threshold_passes_unseen_images_of_rare_classes_too(seed):
    random, counts, labels = np.random.default_rng(seed), np.array([500, 50, 5]), np.repeat(range(3), 2000)
    means = np.array([0.0, 0.0, -random.random()])
    threshold = threshold_for(random.normal(means[labels]), labels, counts)
    passed = (random.normal(means[labels]) >= threshold).reshape(3, -1).mean(axis=1)
    assert 0.93 < passed.mean() < 0.98 and passed[2] > 0.89


@pytest.mark.parametrize(
    ('steps', 'side'),
    [
        ([dict(type='Resize', scale=(10, 8), interpolation='bicubic', backend='pillow')], (8, 10)),
        ([dict(type='ResizeEdge', scale=12), dict(type='CenterCrop', crop_size=8)], (8, 8)),
    ],
)
def test_the_printed_lines_serve_the_exported_file_as_predict_does(project, pool, steps, side, capsys):
    onnxruntime = pytest.importorskip('onnxruntime')
    pipeline = [dict(type='LoadImageFromFile'), *steps, dict(type='PackInputs')]
    cfg = tiny_config('photos', 'run', **TDE, **{'model.head.alpha': 1.0, 'test_dataloader.dataset.pipeline': pipeline})
    add_open_sampling(cfg, pool).dump('both.py')
    main(['train', 'both.py'])
    write_image(
        'photo.jpg', cv2.resize(np.random.default_rng(0).integers(256, size=(3, 4, 3), dtype=np.uint8), (45, 31))
    )
    main(['export', 'run', '--out', "it's.onnx"])
    served = {}
    exec(capsys.readouterr().out.partition('Serve it with:')[2], served)
    [row] = mmlt.load('run').predict('photo.jpg')
    assert served['classes'][served['probabilities'].argmax()] == row['class']
    assert served['probabilities'].max() == pytest.approx(row['confidence'], abs=1e-4) and row['confidence'] < 0.999

    session = onnxruntime.InferenceSession("it's.onnx")
    [image], metadata = session.get_inputs(), session.get_modelmeta().custom_metadata_map
    assert (image.name, image.type, image.shape[1:]) == ('image', 'tensor(uint8)', [*side, 3])
    assert session.run(['probabilities'], {'image': np.zeros((5, *side, 3), np.uint8)})[0].shape == (5, 3)
    assert json.loads(metadata['classes']) == ['blue', 'green', 'red'] and 'Resize the' in metadata['resize']
    assert b'site-packages' not in Path("it's.onnx").read_bytes()


def test_twelve_bit_images_keep_their_contrast_from_training_to_prediction(project):
    for path in Path('photos').rglob('*.png'):
        cv2.imwrite(str(path), cv2.imread(str(path)).astype(np.uint16) * 16)
    loaders = {
        f'{split}_dataloader.dataset': dict(type='UserImages', data_root='photos', split=split)
        for split in ('train', 'val', 'test')
    }
    rows = predicted(project(**loaders, **LONGER), 'photos/test')  # their pipelines name the host's loader
    assert all(row['class'] == Path(row['image']).parent.name and float(row['confidence']) > 0.8 for row in rows)
