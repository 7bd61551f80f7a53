"""Every pair of loss, head, sampler, mixing and Open-Sampling trains, or is refused with the reason."""

from itertools import combinations, product

import pytest
from support import add_open_sampling, build, recorder, train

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
    ('tde-auto', 'open-sampling'): 'Give a number',
}
PAIRS = [
    dict(zip(kinds, names))
    for kinds in combinations(OPTIONS, 2)
    for names in product(*(OPTIONS[kind] for kind in kinds))
]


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
    if reason := REFUSED.get(tuple(pair.values())):
        runner = build(cfg)
        with pytest.raises(UsageError, match=reason):
            runner.train()
        assert runner.iter == 0
    else:
        assert recorder(train(cfg)).validations[-1]['metrics']['lt/top1'] == 100
