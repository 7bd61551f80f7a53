"""Work folders that commit 443a1f2 wrote, on unsplit class folders 0 to 11."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from support import scores

from mmlt.analysis.model import find_run
from mmlt.commands.runs import open_run
from mmlt.host.safe_loading import read_record
from mmlt_cli import main

pytestmark = pytest.mark.core
CLASSES = tuple(sorted(map(str, range(12))))
COUNTS = np.array([(20 - int(name)) * 4 // 5 for name in CLASSES])
DATA = ('--data', 'photos')


@pytest.fixture(autouse=True)
def recorded(tmp_path, monkeypatch):
    """The scores that the old code gave. The calibration error moves with any change of the held-out images."""
    monkeypatch.chdir(tmp_path)
    with tarfile.open(Path(__file__).with_name('runs.tar.gz')) as archive:
        archive.extractall()
    return json.loads(Path('scores.json').read_text())


def opened(*run):
    return open_run(*find_run(*run), dict(data_root='photos'))


def held_out(run):
    return sorted(info['img_path'] for info in opened(run).images('test'))


@pytest.mark.parametrize('run', ['tde', 'drw', 'sqrt', 'rebalanced'])
def test_scores_hold_out_and_label_order_stay_through_a_rebalance(run, recorded):
    assert scores(*find_run(run), Path('tests'), *DATA) == pytest.approx(recorded[run], abs=1e-3)
    main(['rebalance', run, *DATA, '--work-dir', 'new'])
    assert opened('new').classes == CLASSES and held_out('new') == held_out(run)
    assert scores(*find_run('new'), Path('tests'), *DATA)['lt/top1'] > 90


@pytest.mark.parametrize(
    ('run', 'epoch', 'left'),
    [('drw', 5, COUNTS), ('drw', 10, COUNTS / (1 - 0.9999**COUNTS)), ('sqrt', 10, COUNTS**0.5), ('tde', 10, COUNTS)],
)
def test_the_prior_is_that_of_the_checkpoints_own_epoch(run, epoch, left):
    assert opened(run, f'{run}/epoch_{epoch}.pth').record.prior_left == pytest.approx(left / left.sum())


def test_it_resumes_with_its_hold_out_and_reports():
    before = held_out('tde')
    main(['train', 'tde/tde.py', *DATA, '--resume', '--cfg-options', 'train_cfg.max_epochs=11'])
    record = read_record(find_run('tde')[1])
    assert (record.version, record.classes, len(record.trained)) == (2, CLASSES, COUNTS.sum())
    assert held_out('tde') == before and not Path('tde/earlier').exists()
    main(['report', 'tde', 'drw', 'rebalanced', *DATA])
    assert Path('report.html').read_text().count('<td>100.0') >= 6


def test_a_second_stage_keeps_its_hold_out_and_label_order():
    stage = ('model.type=SecondStageClassifier', 'model.update_bn_stats=False', 'load_from=drw/epoch_10.pth')
    main(['train', 'drw/drw.py', *DATA, '--work-dir', 'next', '--cfg-options', *stage, 'train_cfg.max_epochs=1'])
    assert opened('next').classes == CLASSES and held_out('next') == held_out('drw')


def test_a_changed_folder_is_refused():
    for path in held_out('tde')[:3]:
        Path(path).unlink()
    with pytest.raises(SystemExit, match='train'):
        main(['test', 'tde', *DATA])


def test_it_resumes_where_a_held_out_image_is_a_copy_of_a_trained_one(capsys):
    held = Path(held_out('tde')[0])
    held.write_bytes(
        next(path for path in held.parent.iterdir() if str(path.absolute()) not in held_out('tde')).read_bytes()
    )
    main(['train', 'tde/tde.py', *DATA, '--resume', '--cfg-options', 'train_cfg.max_epochs=11'])
    assert '1 of the 39 scored images were trained on' in capsys.readouterr().out


def test_the_hosts_runner_is_refused_as_it_would_draw_another_hold_out():
    with pytest.raises(SystemExit, match='not the images that were held out'):
        main(['test', 'tde', *DATA, '--cfg-options', 'runner_type=Runner'])
