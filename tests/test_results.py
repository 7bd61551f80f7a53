"""The results table: the tool that writes it, and the committed table against the committed weights."""

import csv
import functools
import runpy
import shutil

import numpy as np
import pytest
import yaml
from support import REPO, scores

from mmlt.errors import UsageError
from mmlt_cli import main

INDEX = yaml.safe_load((REPO / 'model-index.yml').read_text())


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(REPO / 'tools' / 'results')
    return lambda name: runpy.run_path(str(REPO / 'tools' / 'results' / f'{name}.py'))


@pytest.fixture(scope='module')
def held_out_half(unpacked, tmp_path_factory):
    """It tells weights apart as well as all the test images do, in half the time."""

    @functools.cache
    def half(name):
        root = tmp_path_factory.mktemp(name)
        (root / 'train').symlink_to(unpacked(name) / 'train')
        for folder in (unpacked(name) / 'test').iterdir():
            (root / 'test' / folder.name).mkdir(parents=True)
            for path in sorted(folder.iterdir())[1::2]:
                (root / 'test' / folder.name / path.name).hardlink_to(path)
        return root

    return half


def read_rows(project):
    with (project / 'docs' / 'results.csv').open(encoding='utf-8') as file:
        return list(csv.DictReader(file))


def test_every_second_image_of_a_class_is_held_out(tool):
    assert tool('rows')['is_held_out'](np.array([0, 1, 1, 0, 1, 2, 0])).tolist() == [0, 0, 1, 1, 0, 0, 0]


def test_a_run_becomes_rows(tool, data, tmp_path, monkeypatch):
    name, run, page = 'tde_r32_cifar10-lt', tmp_path / 'run', tmp_path / 'docs' / 'results.md'
    options = ['train_cfg.max_epochs=2', 'model.backbone.blocks_per_stage=1', 'speed.precision=fp32']
    main(['train', name, '--data', str(data), '--work-dir', str(run), '--no-validate', '--cfg-options', *options])
    page.parent.mkdir()
    page.write_text('Before\n\n<!-- table: changed -->\n\n| old |\n\nAfter\n')
    shutil.copy(REPO / 'docs' / 'results.csv', page.parent)
    collect = tool('collect')['collect']
    for _ in range(2):
        collect([run], tmp_path, with_zoo=False)

    assert [row for row in read_rows(tmp_path) if row['epochs'] != '2'] == read_rows(REPO)
    assert yaml.safe_load((tmp_path / 'model-index.yml').read_text()) == INDEX
    added = [row for row in read_rows(tmp_path) if row['epochs'] == '2']
    assert [row['alpha_rule'] for row in added] == ['auto', 'none', 'authors', 'tuned']
    rows = {row['alpha_rule']: row for row in added}
    assert rows['auto']['changes'] == 'model.backbone.blocks_per_stage=1 train_cfg.max_epochs=2'
    for rule, alpha in (('auto', 'auto'), ('none', 0), ('authors', 1)):
        flags = ['--cfg-options', f'model.head.alpha={alpha}']
        tested = scores(run / f'{name}.py', run / 'epoch_2.pth', tmp_path, *flags)
        assert rows[rule]['top1'] == f'{tested["lt/top1"]:.2f}'
    text = page.read_text(encoding='utf-8')
    assert 'blocks_per_stage=1, max_epochs=2' in text and 'old' not in text and text.endswith('|\n\nAfter\n')

    # Only a full run enters the zoo, so let this one pass for one.
    monkeypatch.setattr('rows.changes', lambda *_: '')
    with pytest.raises(UsageError, match='Add --zoo'):
        collect([run], tmp_path, with_zoo=False)
    collect([run], tmp_path, with_zoo=True)
    tested = scores(run / f'{name}.py', tmp_path / 'zoo' / f'{name}.pth', tmp_path)
    assert rows['auto']['top1'] == f'{tested["lt/top1"]:.2f}'

    (run / 'epoch_2.pth').unlink()
    with pytest.raises(UsageError, match='at epoch 1 of 2'):
        collect([run], tmp_path, with_zoo=False)


def test_the_search_scores_the_tuning_half_alone(tool, data, tmp_path, monkeypatch, capsys):
    search, untidy = tool('search'), shutil.copytree(data, tmp_path / 'untidy')
    for held_out in sorted((untidy / 'test' / 'blue').iterdir())[1::2]:  # these would lower the score
        shutil.copy(next((data / 'test' / 'red').iterdir()), held_out)
    search['SMALLER']['train_cfg.max_epochs'] = 20
    flags = ['--data', str(untidy), '--work-dir', str(tmp_path), '--only', 'sgd+no-mixing']
    monkeypatch.setattr('sys.argv', ['search.py', 'cifar10-lt', *flags])
    search['main']()
    assert capsys.readouterr().out.splitlines()[-1].split()[:2] == ['sgd+no-mixing', '100.0']


def test_the_page_shows_the_csv(tool):
    page = (REPO / 'docs' / 'results.md').read_text(encoding='utf-8')
    assert '<!-- table: shipped -->' in page
    assert tool('page')['with_tables'](page, read_rows(REPO)) == page


@pytest.mark.parametrize('model', INDEX['Models'], ids=lambda model: model['Name'])
def test_the_zoo_scores_as_the_table_says(model, tool, held_out_half, tmp_path):
    name, (result,) = model['Name'], model['Results']
    (row,) = (row for row in filter(tool('weights')['holds'], read_rows(REPO)) if row['config'] == name)
    flags = ['--data', str(held_out_half(name.rpartition('_')[2])), '--cfg-options', 'speed.precision=fp32']
    tested = scores(REPO / model['Config'], REPO / model['Weights'], tmp_path, *flags)
    assert tested['lt/top1'] == pytest.approx(float(row['top1_held_out']), abs=0.05)
    assert result['Metrics']['Top 1 Accuracy'] == float(row['top1'])
