"""No slip loses a model, and a folder's config always describes its weights."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from mmengine import fileio
from mmengine.config import Config
from mmengine.hooks import Hook
from mmpretrain.registry import HOOKS
from support import files_in, scores, weights, write_classes

from mmlt.analysis.model import find_run
from mmlt.engine import work_folder
from mmlt.host.safe_loading import read_record
from mmlt_cli import main

SECOND_STAGE = dict(type='SecondStageClassifier', update_bn_stats=True, new_head=True)
STOPS_IN_EPOCH_2 = ('--cfg-options', 'custom_hooks.1.fail_at=5')


@pytest.mark.core
@pytest.mark.parametrize('stock', [False, True])
def test_a_second_run_moves_the_first_aside_whole(project, stock, capsys):
    run = project(stock=stock, train_cfg=dict(max_epochs=3))
    (run / 'notes.txt').write_text('mine')
    first = files_in(run)
    project('--cfg-options', f'load_from={run}/epoch_3.pth', stock=stock)
    [aside] = (run / 'earlier').iterdir()
    assert files_in(aside) == first
    assert capsys.readouterr().out.count(str(aside)) == 1
    assert [find_run(folder)[1] for folder in (run, aside)] == [str(run / 'epoch_2.pth'), str(aside / 'epoch_3.pth')]
    assert Config.fromfile(run / 'tiny.py').load_from == str(aside / 'epoch_3.pth')


def test_a_run_that_is_refused_moves_nothing(project):
    run = project()
    before = files_in(run, '*')
    with pytest.raises(SystemExit, match='labels run from 0 to 2'):
        project('--cfg-options', 'model.head.num_classes=2')
    assert files_in(run, '*') == before


def test_the_current_folder_is_never_emptied(project):
    project('--work-dir', '.')
    with pytest.raises(SystemExit, match='cannot be moved aside'):
        project('--work-dir', '.')
    assert Path('epoch_2.pth').is_file()


def test_checkpoints_in_another_folder_move_aside_too(project, tmp_path):
    elsewhere = {'default_hooks.checkpoint.out_dir': str(tmp_path / 'big disk')}
    run = project(**elsewhere)
    first = Path(find_run(run)[1]).read_bytes()
    project(**elsewhere)
    assert Path(find_run(next((run / 'earlier').iterdir()))[1]).read_bytes() == first
    assert find_run(run)[1] == str(tmp_path / 'big disk' / 'tiny' / 'epoch_2.pth')


def test_two_runs_at_once_cannot_share_a_folder(project, monkeypatch):
    run = project()
    monkeypatch.setattr(work_folder, '_SECONDS_FOR_LOCK', 0)
    holds = 'import filelock, sys; lock = filelock.FileLock(sys.argv[1]); lock.acquire(); print(flush=True); input()'
    with subprocess.Popen([sys.executable, '-c', holds, run / '.lock'], stdin=-1, stdout=-1) as other:
        other.stdout.readline()
        with pytest.raises(SystemExit, match='Another run is using'):
            project()
        other.kill()
    project('--resume', train_cfg=dict(max_epochs=3))
    assert not (run / 'earlier').exists() and (run / 'epoch_3.pth').exists()


def test_a_run_holds_the_lock(project):
    @HOOKS.register_module(force=True)
    class Intruder(Hook):
        def after_train_epoch(self, runner):
            with pytest.raises(TimeoutError):
                work_folder.filelock.FileLock(Path(runner.work_dir, '.lock'), timeout=0).acquire()

    assert (project(custom_hooks=[dict(type='Intruder')]) / 'epoch_2.pth').exists()


def test_a_second_rebalance_moves_the_first_aside(project, capsys):
    run, out = project(), Path('work_dirs/tiny-rebalanced')
    main(['rebalance', str(run)])
    first = files_in(out)
    main(['rebalance', str(run), '--methods', 'crt'])
    [aside] = (out / 'earlier').iterdir()
    assert files_in(aside) == first != files_in(out, '*')
    assert str(aside) in capsys.readouterr().err and find_run(aside)[1] == str(aside / 'rebalanced.pth')


@pytest.mark.core
@pytest.mark.parametrize('in_file', [False, True])
def test_a_stopped_second_stage_resumes_itself(project, in_file):
    first = str(project() / 'epoch_2.pth')
    settings = dict(model=SECOND_STAGE, **(dict(load_from=first) if in_file else {}))
    start = () if in_file else ('--cfg-options', f'load_from={first}')
    unbroken = project(*start, name='unbroken', **settings)
    with pytest.raises(RuntimeError, match='broke'):
        project('--resume', *start, *STOPS_IN_EPOCH_2, name='crt', **settings)
    began = read_record('work_dirs/crt/epoch_1.pth').saved_at
    run = project('--resume', *start, name='crt', **settings)
    assert read_record(run / 'epoch_1.pth').saved_at == began
    torch.testing.assert_close(weights(run / 'epoch_2.pth'), weights(unbroken / 'epoch_2.pth'))


def test_resume_passes_over_published_copies(project):
    run = project(**{'default_hooks.checkpoint.published_keys': ['meta', 'state_dict']})
    next(run.glob('epoch_2-*.pth')).rename(run / 'epoch_2-99999999.pth')
    (run / 'last_checkpoint').unlink()
    assert find_run(run)[1] == str(run / 'epoch_2.pth')


class Bucket(fileio.BaseStorageBackend):
    objects = {}

    def get(self, path):
        return self.objects[path]

    def get_text(self, path, encoding='utf-8'):
        return self.get(path).decode()

    def put(self, content, path):
        self.objects[path] = content

    def join_path(self, *parts):
        return '/'.join(parts)

    def isfile(self, path):
        return path in self.objects

    def isdir(self, path):
        return any(name.startswith(f'{path}/') for name in self.objects)

    def list_dir_or_file(self, path, *settings):
        return [name.removeprefix(f'{path}/') for name in self.objects if name.startswith(f'{path}/')]


fileio.register_backend('bucket', Bucket, prefixes='bucket', force=True)
fileio.FileClient.register_backend('bucket', Bucket, prefixes='bucket', force=True)


def test_resume_on_an_object_store(project):
    store = {'default_hooks.checkpoint.out_dir': 'bucket://models'}
    run = project(**store)
    first = dict(Bucket.objects)
    with pytest.raises(SystemExit, match='bucket://models/tiny holds an earlier run'):
        project(**store)
    shutil.rmtree(run)  # as on a new node
    project('--resume', **store, train_cfg=dict(max_epochs=3))
    project('--resume', **store, train_cfg=dict(max_epochs=4))
    assert first.items() < Bucket.objects.items() and len(Bucket.objects) == 4


@pytest.mark.parametrize('stock', [False, True])
@pytest.mark.parametrize(
    'change', ['model.head.loss.type=LogitAdjustedLoss', 'train_dataloader.sampler.type=RebalancingSampler']
)
def test_a_resume_as_another_run_is_refused(project, change, stock):
    run = project(stock=stock)
    before = files_in(run, '*')
    with pytest.raises(SystemExit, match=f'Cannot resume .*{change.partition("=")[0]} was'):
        project('--resume', '--cfg-options', change, 'train_cfg.max_epochs=3', stock=stock)
    main(['test', 'tiny.py', str(run / 'epoch_2.pth'), '--tta'])
    assert files_in(run, '*') == before


def test_a_copied_folder_is_read_by_run_id_and_resumes_in_itself(project, capsys):
    with pytest.raises(RuntimeError, match='broke'):
        project(*STOPS_IN_EPOCH_2)
    other = project(name='other', train_cfg=dict(max_epochs=3))
    copy = Path(shutil.copytree('work_dirs/tiny', 'copy'))
    shutil.copy(other / 'epoch_3.pth', copy)
    for path in copy.iterdir():
        os.utime(path, (0, 0))
    for command in ('test', 'rebalance', 'report'):
        main([command, 'copy'])
        assert 'Using copy/epoch_1.pth, which is unfinished: 50%' in capsys.readouterr().err
    original = files_in('work_dirs/tiny')
    main(['train', 'copy/tiny.py', '--resume', '--cfg-options', 'custom_hooks.1.fail_at=None'])
    assert find_run(copy)[1] == 'copy/epoch_2.pth' and files_in('work_dirs/tiny') == original


@pytest.mark.skipif(not Path('/dev/full').exists(), reason='needs /dev/full')
@pytest.mark.parametrize('keys', ['step', ['step', 'other']])
def test_the_old_best_stays_until_the_new_one_is_whole(project, keys):
    @HOOKS.register_module(force=True)
    class EverBetter(Hook):
        def after_val_epoch(self, runner, metrics):
            metrics.update(step=runner.iter, other=runner.iter)
            if runner.epoch == 3:
                Path(runner.work_dir, '.partial.pth').symlink_to('/dev/full')

    best = dict(default_hooks=dict(checkpoint=dict(save_best=keys, rule='greater')))
    with pytest.raises(SystemExit, match=r'best_step_epoch_3\.pth: No space left'):
        project(custom_hooks=[dict(type='EverBetter')], train_cfg=dict(max_epochs=3), **best)
    assert [path.name for path in Path('work_dirs/tiny').glob('best_step*')] == ['best_step_epoch_2.pth']


def test_nothing_is_chosen_on_a_copy_of_the_test_images(project, capsys):
    def bests(*arguments):
        options = ('--cfg-options', 'default_hooks.checkpoint.save_best=lt/top1')
        return len(list(project('--data', 'photos', *options, *arguments).glob('best*')))

    assert bests() == 0
    shutil.copytree('photos/test', 'photos/val')
    capsys.readouterr()
    assert bests() == 0 and 'save_best is off' in capsys.readouterr().out
    with pytest.raises(SystemExit, match='EarlyStoppingHook would tune on the test images'):
        project('--data', 'photos', custom_hooks=[dict(type='EarlyStoppingHook', monitor='lt/top1')])
    main(['rebalance', 'work_dirs/tiny'])
    assert 'nothing was tuned' in capsys.readouterr().out
    write_classes('photos/val', dict(blue=4, green=4, red=5), seed=2)
    assert bests() == 1


def test_runs_that_begin_in_one_second_keep_their_logs_apart(project, monkeypatch, tmp_path):
    monkeypatch.setattr('time.time', lambda: 1e9)
    run = project()
    for _ in range(2):
        scores(run / 'tiny.py', run / 'epoch_2.pth', run)
    assert [log.read_text().count('Epoch(test)') for log in sorted(run.glob('*/*.log'))] == [0, 1, 1]
