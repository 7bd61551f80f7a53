import cv2
import numpy as np
import pytest
import torch
from support import build, train

from mmlt.errors import UsageError
from mmlt.evaluation import LongTailMetric
from mmlt.evaluation.ood import detection_scores, familiarity


def evaluate(labels, scores, **settings):
    metric = LongTailMetric(**settings)
    batch = [dict(gt_label=torch.tensor([y]), pred_score=torch.tensor(p)) for y, p in zip(labels, scores)]
    metric.process(None, batch)
    return metric.evaluate(len(labels))


SCORES = [[0.9, 0.1, 0, 0], [0.9, 0.1, 0, 0], [0.3, 0.7, 0, 0], [0.3, 0.7, 0, 0]]


def test_figures_worked_by_hand():
    results = evaluate([0, 0, 0, 1], SCORES, class_counts=[19, 101, 100, 3])
    expected = dict(top1=75, balanced=250 / 3, many=100, few=200 / 3, ece=15)
    assert results == pytest.approx({f'lt/{name}': value for name, value in expected.items()}, abs=1e-4)


def test_groups_are_left_out_without_counts():
    assert set(evaluate([0, 0, 0, 1], SCORES)) == {'lt/top1', 'lt/balanced', 'lt/ece'}


def test_a_label_beyond_the_head_is_refused():
    with pytest.raises(UsageError, match='head has 4 classes'):
        evaluate([0, 0, 0, 4], SCORES)


def test_ood_scores_worked_by_hand():
    logits = torch.tensor([[1.0, 3.0]]).log()
    assert familiarity(logits)[0].tolist() == pytest.approx([0.75, np.log(4)])
    results = detection_scores(np.array([[4, 4], [2, 4]]), np.array([[3, 0], [1, 0]]))
    assert [results[f'ood/msp_{name}'] for name in ('auroc', 'aupr', 'fpr95')] == pytest.approx([75, 250 / 3, 50])
    assert [results[f'ood/energy_{name}'] for name in ('auroc', 'aupr', 'fpr95')] == [100, 100, 0]


@pytest.mark.parametrize('runner', ['cfg', 'stock_cfg'])
def test_ood_hook_ranks_the_test_images_against_the_outside_ones(request, runner, data, tmp_path):
    cfg = request.getfixturevalue(runner)
    model = train(cfg).model.cpu().eval()
    inside = np.stack([cv2.imread(str(path))[..., ::-1] for path in data.glob('test/*/*.png')])
    outside = np.random.default_rng(0).integers(256, size=(20, 1, 1, 3), dtype=np.uint8).repeat(8, 1).repeat(8, 2)
    np.save(tmp_path / 'outside.npy', outside)
    cfg.custom_hooks.append(dict(type='OODHook', outside=str(tmp_path / 'outside.npy')))
    results = build(cfg, load_from=f'{cfg.work_dir}/epoch_2.pth').test()
    logits = [model((torch.tensor(images).permute(0, 3, 1, 2) - 128.0) / 64).detach() for images in (inside, outside)]
    for name, score in (('msp', lambda z: z.softmax(1).amax(1)), ('energy', lambda z: z.logsumexp(1))):
        expected = 100 * float((score(logits[0])[:, None] > score(logits[1])).float().mean())
        assert results[f'ood/{name}_auroc'] == pytest.approx(expected, abs=0.01) and abs(expected - 50) > 1
