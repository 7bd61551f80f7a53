"""Try changes to a `fast` recipe on a narrower network for 40 epochs, and score them on the tuning half alone."""

import argparse
import json
from pathlib import Path

from mmengine.config import Config
from rows import DATA_SETS, is_held_out, open_finished

import mmlt
from mmlt.commands.compare import train_and_test
from mmlt.text import table

SMALLER = {
    'model.backbone.widths': (32, 64, 128),
    'model.backbone.average_views': False,
    'model.head.in_channels': 128,
    'train_cfg.max_epochs': 40,
}
_CONTRAST = Config.fromfile(mmlt.config_path('proco_r32_cifar100-lt')).contrast_view
CHANGES: dict[str, dict] = {
    'none': {},
    'proco': {
        'model.type': 'MultiViewClassifier',
        'model.terms.proco': dict(type='ProCoLoss'),
        'data_preprocessor.views': [{}, _CONTRAST, _CONTRAST],
    },
    'proco-one-view': {'model.type': 'MultiViewClassifier', 'model.terms.proco': dict(type='ProCoLoss', views=(0,))},
    'self-distillation': {
        'model.type': 'MultiViewClassifier',
        'model.terms.distillation': dict(type='SelfDistillationLoss'),
        'model.head_views': (0, 1),
        'data_preprocessor.views': [dict(per_image=0), dict(per_image=2, strength=1.0, cutout=0.5)],
    },
    'sgd': {'optim_wrapper.optimizer': dict(type='SGD', lr=0.1, momentum=0.9, nesterov=True)},
    'decay': {'optim_wrapper.optimizer.weight_decay': 2e-3},
    'no-mixing': {'model.train_cfg': None},
    'averaging': {
        'custom_hooks': [dict(type='LongTailHook'), dict(type='EMAHook', momentum=0.004, update_buffers=True)]
    },
    'sqrt-sampling': {'train_dataloader.sampler': dict(_delete_=True, type='RebalancingSampler', q=0.5)},
}


def candidate(data_set: str, changes: str) -> Config:
    cfg = Config.fromfile(mmlt.config_path(f'fast_{data_set}'))
    for options in (SMALLER, *(CHANGES[change] for change in changes.split('+'))):
        cfg.merge_from_dict(options)
    return cfg


def tuning_score(folder: Path) -> float:
    run = open_finished(folder)[1]
    features, labels = run.features('test')
    right = (run.view.trained.predict(features)[1] == labels).numpy()
    return 100 * float(right[~is_held_out(labels.numpy())].mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data_set', choices=DATA_SETS)
    parser.add_argument('--data', required=True, help='it as train/ and test/ class folders')
    parser.add_argument('--only', nargs='+', default=list(CHANGES), help=f'of {", ".join(CHANGES)}; a+b makes both')
    parser.add_argument('--seed', type=int, default=0)
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/search'), help='finished runs are kept')
    args = parser.parse_args()
    if unknown := {change for changes in args.only for change in changes.split('+')} - CHANGES.keys():
        parser.error(f'{min(unknown)} is none of {", ".join(CHANGES)}')

    rows: list[list] = [['Change', 'Tuning half', 'Seconds']]
    args.work_dir.mkdir(parents=True, exist_ok=True)
    for changes in args.only:
        folder = args.work_dir / f'{args.data_set}_{changes}_{args.seed}'
        record, config = folder / 'scores.json', folder.with_name(f'{folder.name}.py')
        if not record.is_file():
            candidate(args.data_set, changes).dump(config)
            seconds = train_and_test(str(config), folder, [f'randomness.seed={args.seed}'], args.data)['seconds']
            record.write_text(json.dumps([tuning_score(folder), round(seconds)]))
        rows.append([changes, *json.loads(record.read_text())])
    print(table(rows))


if __name__ == '__main__':
    main()
