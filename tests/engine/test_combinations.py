"""Every pair of loss, head, sampler, mixing and Open-Sampling trains on the right loss, or is refused."""

from itertools import combinations, product

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import add_open_sampling, build, recorder

from mmlt.errors import UsageError

OPTIONS = {
    'loss': {
        'adjusted': dict(type='LogitAdjustedLoss'),
        'focal-drw': dict(type='ClassBalancedLoss', gamma=1.0, reweight_after=0.5),
        'ldam-drw': dict(type='LDAMLoss', reweight_after=0.5),
        'smoothing': dict(type='LabelAwareSmoothingLoss'),
    },
    'head': {
        'linear': dict(),
        'cosine': dict(type='CosineHead'),
        'tde-auto': dict(type='TDEHead'),
        'tde-fixed': dict(type='TDEHead', alpha=0.1),
        'lws': dict(type='LWSHead', train_weights=True),
    },
    'sampler': {
        'balanced': dict(type='RebalancingSampler'),
        'progressive': dict(type='RebalancingSampler', progressive=True),
    },
    'mix': {'mixup': dict(type='Mixup', alpha=0.2), 'cutmix': dict(type='CutMix', alpha=0.2)},
    'open': {'open-sampling': None},
}
REFUSED = {
    ('ldam-drw', 'linear'): 'takes cosines',
    ('ldam-drw', 'lws'): 'takes cosines',
    ('ldam-drw', 'tde-auto'): 'Give a number',
}
PAIRS = [
    dict(zip(kinds, names))
    for kinds in combinations(OPTIONS, 2)
    for names in product(*(OPTIONS[kind] for kind in kinds))
]


def expected_loss(pair, logits, target):
    """At the last step, from the papers' formulas. There both samplers are balanced, and re-weighting has begun."""
    counts = torch.tensor([6.0, 24.0, 2.0])
    seen = torch.full((3,), 32 / 3) if 'sampler' in pair else counts
    soft = F.one_hot(target, 6).float() if target.ndim == 1 else F.pad(target, (0, 6 - target.shape[1]))
    closed, outside = soft.chunk(2, dim=1)
    log_p, name = logits.log_softmax(1), pair.get('loss', '')
    by_label = -log_p
    if name == 'adjusted':
        by_label = -(logits + seen.log()).log_softmax(1)
    elif name == 'focal-drw':
        by_label = -(1 - log_p.exp()) * log_p
    elif name == 'ldam-drw':
        margins = torch.diag(0.5 * (2 / counts) ** 0.25)
        by_label = torch.stack([-(30 * (logits - margins[j])).log_softmax(1)[:, j] for j in range(3)], dim=1)
    elif name == 'smoothing':
        smoothing = 0.3 * torch.sin(torch.pi / 2 * (counts - 2) / 22)
        by_label = -(1 - smoothing) * log_p - smoothing * log_p.mean(1, keepdim=True)
    mass = closed / (1 - 0.9999 ** seen.double()).float() if name.endswith('drw') else closed
    room = seen.max() + seen.min() - seen
    omega = 1 if pair.get('head', '').startswith('tde') else 3 * room / room.sum()
    open_term = -(outside * omega * log_p).sum() / outside.sum().clamp_min(1e-12)
    return (mass * by_label).sum() / mass.sum() + 0.1 * open_term


@pytest.mark.parametrize('pair', PAIRS, ids=lambda pair: '+'.join(pair.values()))
def test_pair(cfg, pool, pair):
    chosen = {kind: OPTIONS[kind][name] for kind, name in pair.items()}
    default_head = OPTIONS['head']['cosine' if pair.get('loss') == 'ldam-drw' else 'linear']
    cfg.model.head.update(chosen.get('head', default_head), loss=chosen.get('loss', cfg.model.head.loss))
    cfg.train_dataloader.sampler.update(chosen.get('sampler', {}))
    if 'mix' in chosen:
        cfg.model.train_cfg = dict(augments=chosen['mix'])
    if 'open' in chosen:
        add_open_sampling(cfg, pool, ratio=0.25).model.head.loss.eta = 0.1
    normalised = cfg.model.head.type in ('CosineHead', 'TDEHead')
    cfg.optim_wrapper.optimizer.lr = 0.005 if normalised else 0.1
    cfg.train_cfg.update(max_epochs=20, val_interval=20)
    cfg.default_hooks.checkpoint = None
    runner, steps = build(cfg), []
    if reason := REFUSED.get(tuple(pair.values())):
        with pytest.raises(UsageError, match=reason):
            runner.train()
        assert runner.iter == 0
        return
    head = runner.model.head
    head.loss_module.register_forward_hook(
        lambda _, inputs, loss: steps.append([x.detach().cpu() for x in (*inputs, loss)])
    )
    runner.train()
    assert recorder(runner).validations[-1]['metrics']['lt/top1'] == 100
    last_epoch = steps[-len(runner.train_dataloader) :]
    for logits, target, loss in last_epoch:
        assert float(loss) == pytest.approx(float(expected_loss(pair, logits, target)), rel=1e-3, abs=1e-6)
        assert target.ndim == 1 + ('mix' in pair)
    labels = np.bincount([label for step in recorder(runner).steps[-len(last_epoch) :] for label in step['labels']])
    assert sorted(labels[:3]) == ([10, 11, 11] if 'sampler' in pair else [2, 6, 24])
    assert labels[3:].sum() == 8 * ('open' in pair)
