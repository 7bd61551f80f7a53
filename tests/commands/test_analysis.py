import base64
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from mmpretrain import ImageClassificationInferencer, get_model
from support import build, tiny_config, train, write_classes, write_image

from mmlt.analysis.corrections import CORRECTIONS
from mmlt.analysis.corrections.crt import crt
from mmlt.analysis.corrections.lws import lws
from mmlt.analysis.corrections.tau_norm import tau_norm
from mmlt.analysis.linear_view import Linear
from mmlt.analysis.model import find_run
from mmlt.analysis.rebalance import compare
from mmlt.analysis.report.summary import read_curves
from mmlt.commands.runs import open_run
from mmlt_cli import main

HOSTILE = '=<b onload="x">$a$ 猫'
METHODS, ADJUSTMENT = list(CORRECTIONS.values()), [CORRECTIONS['logit-adjustment']]
BALANCED = np.full(3, 1 / 3)


def finished(data, folder, head=None, **overrides):
    cfg = tiny_config(data, folder, **overrides)
    cfg.model.head.update(head or {})
    cfg.optim_wrapper.optimizer.lr = 0.002
    train(cfg)
    return folder


HEADS = [
    dict(),
    dict(type='TDEHead'),
    dict(type='CosineHead'),
    dict(type='LWSHead', train_weights=True),
    dict(type='VisionTransformerClsHead', hidden_dim=5),
]


@pytest.mark.parametrize('head', HEADS, ids=lambda head: head.get('type', 'linear'))
def test_rebalance_writes_a_model_that_scores_what_it_printed(data, tmp_path, capsys, head):
    source, out = finished(data, tmp_path / 'run', head), tmp_path / 'new run'
    before = {path: path.read_bytes() for path in source.rglob('*') if path.is_file()}
    run = open_run(*find_run(str(source)), None)
    original = build(run.cfg, work_dir=str(tmp_path / 'test'), load_from=str(run.model.checkpoint_path)).test()
    candidates, chosen, _ = compare(run, BALANCED, METHODS)
    assert candidates[0].test['ece'] == pytest.approx(original['lt/ece'], abs=1e-3)
    assert chosen.method == ('tde' if head.get('type') == 'TDEHead' else 'logit-adjustment')

    main(['rebalance', str(source), '--work-dir', str(out)])
    assert 'no validation split' in capsys.readouterr().out
    assert before == {path: path.read_bytes() for path in source.rglob('*') if path.is_file()}
    config, checkpoint = map(str, find_run(str(out)))
    main(['test', config, checkpoint, '--out', str(out / 'scores.json'), '--out-item', 'metrics'])
    tested = json.loads((out / 'scores.json').read_text())
    assert tested == pytest.approx({key: chosen.test[key.removeprefix('lt/')] for key in tested}, abs=1e-3)
    assert ImageClassificationInferencer(config, checkpoint).classes == ('blue', 'green', 'red')
    model, images = get_model(config, checkpoint), torch.randn(2, 3, 8, 8)
    torch.testing.assert_close(torch.export.export(model, (images,)).module()(images), model(images))

    again = compare(open_run(Path(config), checkpoint), BALANCED, ADJUSTMENT)[1]
    assert again.test == pytest.approx(chosen.test, abs=1e-3)


@pytest.mark.parametrize(
    ('overrides', 'left'),
    [
        (dict(ours=False, custom_hooks=[]), [6, 24, 2]),
        ({'model.head.loss.type': 'LogitAdjustedLoss'}, [1, 1, 1]),
        ({'train_dataloader.sampler': dict(type='RebalancingSampler', q=0.5)}, np.sqrt([6, 24, 2])),
    ],
)
def test_the_rule_removes_only_the_prior_that_is_left_and_adds_the_target(data, tmp_path, overrides, left):
    run = open_run(*find_run(str(finished(data, tmp_path, **overrides))), None)
    target = np.array([0.5, 0.2, 0.3])
    shift = compare(run, target, ADJUSTMENT)[1].head.bias - run.model.network.head.fc.bias.cpu()
    assert np.diff(shift) == pytest.approx(np.diff(np.log(target / left)), abs=1e-5)


def test_the_choice_follows_the_validation_images_and_never_the_test_images(data, tmp_path):
    root = shutil.copytree(data, tmp_path / 'data')
    write_classes(root / 'val', dict(blue=3, green=3, red=3), seed=2)
    files = find_run(str(finished(data, tmp_path / 'run', dict(type='TDEHead'))))
    candidates, chosen, how = compare(open_run(*files, dict(data_root=str(root))), BALANCED, METHODS)
    assert 'The validation images' in how and chosen.validation is not None
    shutil.rmtree(root / 'test')
    for index in range(4):
        write_image(root / 'test' / 'red' / f'{index}.png', np.full((8, 8, 3), (20, 200, 20)))
    others = compare(open_run(*files, dict(data_root=str(root))), BALANCED, METHODS)[0]
    assert [(c.setting, c.validation) for c in others] == [(c.setting, c.validation) for c in candidates]

    run = open_run(*files, None)
    run.cfg.val_dataloader.dataset.indices = 5  # another config, but some of the same files
    assert run.validation is None


def test_rebalance_never_writes_into_a_run(data, tmp_path):
    source = finished(data, tmp_path / 'run')
    with pytest.raises(SystemExit, match='already holds a run'):
        main(['rebalance', str(source), '--work-dir', str(source)])


def test_refits_find_the_balanced_boundary():
    labels = (torch.arange(4000) % 20 == 0).long()
    features = torch.randn(4000, 1) + 2 * labels[:, None] + 5
    weight, bias = crt(features, labels, 2)
    assert float((bias[0] - bias[1]) / (weight[1] - weight[0])) == pytest.approx(6, abs=0.2)
    biased = Linear(torch.tensor([[0.0], [1.0]]), torch.tensor([7.5, 0.0]))
    weight, bias = lws(biased, features, labels)
    assert float(bias[0] / weight[1]) == pytest.approx(6, abs=0.2)


def test_tau_norm():
    weight, bias = tau_norm(Linear(torch.tensor([[0.0, 4.0], [1.0, 0.0]]), torch.ones(2)), 0.5)
    assert (weight / weight[1, 0]).tolist() == [[0, 2], [1, 0]] and not bias.any()


def test_report_is_self_contained_and_keeps_names_as_text(data, tmp_path):
    root = shutil.copytree(data, tmp_path / 'data')
    for split in ('train', 'test'):
        (root / split / 'red').rename(root / split / HOSTILE)
    write_image(root / 'test' / HOSTILE / 'wrong.png', np.full((8, 8, 3), (20, 200, 20)))
    runs = [finished(root, tmp_path / '_linear'), finished(root, tmp_path / 'tde', dict(type='TDEHead'))]
    main(['report', str(runs[0]), *map(str, find_run(str(runs[1]))), '--out', str(tmp_path / 'report.html')])
    page = (tmp_path / 'report.html').read_text()
    assert '<b onload' not in page and '=&lt;b onload=&#34;x&#34;&gt;$a$ 猫' in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(source.startswith(('data:image/svg+xml;base64,', 'data:image/jpeg;base64,')) for source in sources)
    plots = [base64.b64decode(source.partition(',')[2]) for source in sources if 'svg+xml' in source]
    texts = [''.join(ElementTree.fromstring(plot).itertext()) for plot in plots]
    assert '_linear' in texts[0] and HOSTILE in texts[-1] and 'green' in texts[0]
    assert 'Accuracy against alpha (tde)' in page and 'wrong.png' in page


def test_curves_follow_the_latest_start(tmp_path):
    for start, text in (('1', [(1, 9), (2, 8), (3, 7)]), ('2', [(2, 5)])):
        (tmp_path / start / 'vis_data').mkdir(parents=True)
        lines = [json.dumps(dict(step=step, loss=loss)) for step, loss in text]
        (tmp_path / start / 'vis_data' / 'scalars.json').write_text('\n'.join([*lines, '{"step": 4, "lo']))
    assert read_curves(tmp_path)['loss'] == {1: 9, 2: 5}
