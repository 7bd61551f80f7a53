"""What a person reads: the terminal, intervals and the report."""

import re
import shutil
import statistics
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mmpretrain.models import LinearClsHead
from mmpretrain.registry import MODELS
from scipy.stats import binomtest
from support import scores, write_classes, write_image

from mmlt.analysis.model import find_run
from mmlt.evaluation.scores import class_means
from mmlt_cli import main


@pytest.mark.core
def test_the_terminal_is_brief_and_the_log_file_whole(project, capsys):
    run = project()
    printed, log = capsys.readouterr().out, next(run.glob('*/*.log')).read_text()
    assert len(printed.splitlines()) < 15 and 'System environment' not in printed and 'Epoch(train)' in printed
    assert 'System environment' in log and 'max_epochs=2' in log
    assert re.search(r'Validation: .*lt/balanced [\d.]+.*\nCheckpoint: work_dirs/tiny/epoch_2.pth\nNext: mmlt', printed)
    assert re.search(r'few [\d.]+ \([\d.]+ to [\d.]+; 9 images\)', printed)
    main(['train', str(run / 'tiny.py')], brief=False)
    assert 'System environment' in capsys.readouterr().out


@pytest.mark.parametrize('key', ['auto', 'lt/balanced'])
def test_save_best_follows_the_balanced_score(project, key):
    write_classes('photos/val', dict(blue=2, green=2, red=2), seed=2)
    run = project('--data', 'photos', '--cfg-options', f'default_hooks.checkpoint.save_best={key}')
    assert [path.name.partition('_epoch')[0] for path in run.glob('best*')] == ['best_lt_balanced']


def test_one_class_has_wilsons_interval():
    few = class_means(np.array([0] * 8 + [1]), np.array([0] * 3 + [1] * 6), np.array([5, 500]))['few']
    expected = binomtest(3, 8).proportion_ci(method='wilson')
    assert few == pytest.approx((37.5, 100 * expected.low, 100 * expected.high, 8), abs=0.01)


@given(st.lists(st.sampled_from([1, 3, 20, 300]), min_size=2, max_size=12), st.integers(0, 99))
def test_the_interval_covers_the_true_balanced_accuracy(sizes, seed):
    random, labels = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    truth = random.uniform(0.3, 1, len(sizes))
    draws = [np.where(random.random(len(labels)) < truth[labels], labels, -1) for _ in range(100)]
    estimates = [class_means(labels, predictions, None)['balanced'] for predictions in draws]
    assert sum(estimate.low <= 100 * truth.mean() <= estimate.high for estimate in estimates) >= 88


def test_the_report_has_classes_examples_and_seeds(project):
    write_image('photos/train/blue/mislabelled.png', np.full((8, 8, 3), (40, 220, 40)))
    write_image('photos/test/red/hard.png', np.full((8, 8, 3), (40, 220, 40)))
    runs = [project(name=f'seed{seed}', randomness=dict(seed=seed), train_cfg=dict(max_epochs=15)) for seed in (1, 2)]
    main(['report', *map(str, runs)])
    page = Path('report.html').read_text()
    # Of six red test images, five are found. Green has four, and one more is taken for it.
    assert '<bdi>red</bdi><td>2<td>6<td>83.3<td>100.0<td>90.9' in page
    assert '<bdi>green</bdi><td>24<td>4<td>100.0<td>80.0<td>88.9' in page
    assert re.findall(r'<small><bdi>(.*?)<', page) == ['red/hard.png', 'blue/mislabelled.png'] * 2
    errors = [scores(*find_run(run), Path('tests'))['lt/ece'] for run in runs]
    assert f'{statistics.mean(errors):.1f} ± {statistics.stdev(errors):.1f}' in page and 'different images' not in page

    shutil.copytree('photos', 'fewer', ignore=shutil.ignore_patterns('hard.png'))
    main(['report', str(runs[0]), str(project('--data', 'fewer', train_cfg=dict(max_epochs=1)))])
    page = Path('report.html').read_text()
    assert 'scored on different images' in page and 'seeds' not in page
    main(['report', 'work_dirs/tiny'])
    assert 'Accuracy while training' not in Path('report.html').read_text()


@MODELS.register_module()
class OddHead(LinearClsHead):
    def as_linear(self, training=False):
        raise NotImplementedError

    def forward(self, feats):
        return self.fc(feats[-1])


def test_a_run_ends_well_even_if_its_model_cannot_be_opened(project, capsys):
    run = project(**{'model.head.type': 'OddHead'})
    assert 'Next: mmlt report' in capsys.readouterr().out and not (run / 'unknown.npz').exists()
