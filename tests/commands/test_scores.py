"""A score is of the right weights, under the right labels, on images that were not trained on."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.config import Config
from support import scores, write_classes, write_image

from mmlt.analysis.model import find_run
from mmlt.commands.runs import open_run
from mmlt.host.safe_loading import read_record
from mmlt_cli import main


def scored(run, *flags):
    return scores(*find_run(run), Path('tests'), *flags)


def held_out(run, **data):
    return sorted(Path(info['img_path']).read_bytes() for info in open_run(*find_run(run), data).images('test'))


@pytest.mark.parametrize('arguments', [(), ('--data', 'photos')])
@pytest.mark.parametrize('command', ['test', 'rebalance', 'report'])
def test_a_renamed_class_is_an_error(project, command, arguments):
    run = project(*arguments)
    for split in ('train', 'test'):
        Path('photos', split, 'blue').rename(Path('photos', split, 'sky'))
    with pytest.raises(SystemExit, match=r"'sky'|'blue' in the model"):
        main([command, str(run)])


def test_numbers_mean_the_same_in_folders_and_lists(project):
    random = np.random.default_rng(0)
    for split, label, index in np.ndindex(2, 12, 4):
        colour = 20 + 90 * np.array([label % 3, label // 3 % 2, label // 6])
        write_image(
            f'numbers/{("train", "test")[split]}/{label}/{index}.png', colour + random.integers(9, size=(8, 8, 3))
        )
    run = project('--data', 'numbers', train_cfg=dict(max_epochs=15))
    shutil.copytree('numbers/test', 'listed/test')
    Path('listed/test.txt').write_text(''.join(f'{j}/{i}.png {j}\n' for j, i in np.ndindex(12, 4)))
    assert scored(run)['lt/top1'] == scored(run, '--data', 'listed')['lt/top1'] > 80


def test_other_names_are_paired_only_by_number_or_by_the_user(project):
    run = project('--data', 'photos', train_cfg=dict(max_epochs=10))
    expected = scored(run)
    for folder, names in (('numbered', '012'), ('french', ('bleu', 'vert', 'rouge'))):
        for old, new in zip(('blue', 'green', 'red'), names):
            shutil.copytree(f'photos/test/{old}', f'{folder}/test/{new}')
    assert scored(run, '--data', 'numbered') == pytest.approx(expected)
    with pytest.raises(SystemExit, match='--class-pairs'):
        scored(run, '--data', 'french')
    Path('pairs.csv').write_text('bleu,blue\nvert,green\nrouge,red\n')
    assert scored(run, '--data', 'french', '--class-pairs', 'pairs.csv') == pytest.approx(expected)


def test_the_hold_out_survives_renamed_deleted_and_added_files(project):
    first = project('--data', 'photos/train')
    before = held_out(first)
    for path in Path('photos/train').glob('*/*.png'):
        path.rename(path.with_name(f'new {path.name}'))
    assert held_out(first) == before
    gone = next(path for path in Path('photos/train/green').iterdir() if path.read_bytes() in before)
    before.remove(gone.read_bytes())
    gone.unlink()
    write_classes('photos/train', dict(green=20), seed=5)
    assert held_out(first) == before

    # A later stage holds out nothing that the first was trained on, even with a new class.
    shutil.copytree('photos/test/red', 'photos/train/crimson')
    second = project('--data', 'photos/train', '--cfg-options', f'load_from={first}/epoch_2.pth', name='second')
    trained, held = read_record(first / 'epoch_2.pth').trained, read_record(second / 'epoch_2.pth').held_out
    assert len(held) > len(before) and not np.isin(held, trained).any()


def test_trained_images_in_a_users_own_test_split_are_counted_beside_the_score(project, capsys):
    run = project()
    shutil.copy('photos/train/red/0.png', 'photos/test/red/copy.png')
    capsys.readouterr()
    scored(run)
    assert '1 of the 14 scored images were trained on' in capsys.readouterr().out


@pytest.mark.parametrize(
    ('trained', 'option', 'message'),
    [
        ({}, 'model.backbone.batch_norm=True', 'has no backbone.norm.weight'),
        ({'model.backbone.batch_norm': True}, 'model.backbone.batch_norm=False', 'also has backbone.norm'),
        ({}, 'model.head.num_classes=4', 'another shape of head.fc'),
        ({}, 'model.type=SecondStageClassifier model.update_bn_stats=True model.new_head=True', 'a random one'),
    ],
)
def test_another_networks_weights_are_an_error(project, trained, option, message):
    with pytest.raises(SystemExit, match=message):
        scored(project(**trained), '--cfg-options', *option.split())


@pytest.mark.core
@pytest.mark.parametrize('scope', ['mmpretrain', 'mmengine'])
def test_tta_scores_the_averaged_weights(project, scope):
    for path in Path('photos/test').glob('*/*.png'):  # a flat image is its own mirror image
        write_image(path, np.full((8, 8, 3), 220) * (np.array(['blue', 'green', 'red']) == path.parent.name))
    run = project(custom_hooks=[dict(type=f'{scope}.EMAHook', momentum=0.2)], train_cfg=dict(max_epochs=4))
    assert scored(run, '--tta') == pytest.approx(scored(run), abs=1e-3)


def test_class_names_and_paths_never_run(project):
    names = {'blue': '{{$X:', 'green': '}}open("marker","w").close(),#', 'red': "{{ fileDirname }}'"}
    root = Path('{{$HOME:x}} data')
    for split, (old, new) in ((split, pair) for split in ('train', 'test') for pair in names.items()):
        shutil.copytree(Path('photos', split, old), root / split / new)
    run = project('--data', root, train_cfg=dict(max_epochs=10))
    shutil.copytree(root / 'test' / names['green'], Path('some/test', names['green']))
    assert scored(run, '--data', 'some')['lt/top1'] == 100
    main(['rebalance', str(run), '--data', 'some', '--methods', 'logit-adjustment'])
    assert scored('work_dirs/tiny-rebalanced')['lt/top1'] == 100
    assert Config.fromfile(run / 'tiny.py').test_dataloader.dataset.data_root == os.path.abspath(root)  # noqa: PTH100

    checkpoint = torch.load(run / 'epoch_10.pth')
    classes = checkpoint['meta']['dataset_meta']['classes']
    hostile = {"':open('marker','w'),'": 1}
    checkpoint['meta']['dataset_meta']['classes'] = [hostile if name == names['red'] else name for name in classes]
    torch.save(checkpoint, run / 'epoch_10.pth')
    assert scored(run, '--data', 'some')['lt/top1'] == 100
    assert not Path('marker').exists()


def test_tde_never_predicts_a_class_with_no_image(project):
    shutil.rmtree('photos/train/blue')
    Path('photos/train/blue').mkdir()
    run = project('--data', 'photos', **{'model.head.type': 'TDEHead', 'model.head.alpha': 3.0})
    opened = open_run(*find_run(run))
    assert opened.counts[opened.classes.index('blue')] == 0
    features, images = opened.features('test')[0], torch.randn(200, 3, 8, 8)
    assert opened.classes.index('blue') not in opened.view.trained.predict(features)[1]
    assert opened.classes.index('blue') not in opened.model.network(images).argmax(1)


def test_validation_labels_that_mean_other_classes_stop_the_run_before_its_first_step(project):
    shutil.rmtree('photos/test/blue')
    with pytest.raises(SystemExit, match="Label 0 is 'green' in the data, but 'blue' in the model"):
        project()
    assert not list(Path('work_dirs').rglob('*.pth'))
