"""The accuracy column of docs/methods.md: every method on the network and schedule of ce_fast_cifar10-lt."""

import argparse
import json
from pathlib import Path

from mmengine.config import Config

import mmlt
from mmlt.commands.compare import score_table, train_and_test
from mmlt.datasets.configs import innermost
from mmlt.engine.work_folder import WorkFolder

ONE_STAGE = (
    *('ce', 'tde', 'balanced-softmax', 'cb', 'cb-focal', 'drw', 'ldam', 'ldam-drw', 'mixup'),
    *('balanced-sampling', 'sqrt-sampling', 'progressive-sampling', 'drs', 'proco', 'self-distillation', 'mdcs'),
    *('open-sampling', 'tde-open-sampling', 'balanced-softmax-open-sampling', 'ldam-drw-open-sampling'),
)
CONTROL = 'proco-first-view'  # tells ProCo's term from its augmentation
FIRST_STAGE_OF = {'crt': 'ce', 'lws': 'ce', 'mislas': 'mixup'}


def on_the_fast_network(method: str) -> Config:
    """A second stage keeps its own schedule, and a pool gets the default η, labels and ratio."""
    if method == CONTROL:
        cfg = on_the_fast_network('proco')
        cfg.model.terms, cfg.data_preprocessor.views = {}, cfg.data_preprocessor.views[:1]
        return cfg
    cfg, fast = (Config.fromfile(mmlt.config_path(f'{name}_cifar10-lt')) for name in (f'{method}_r32', 'ce_fast'))
    model, loader = cfg.model, cfg.train_dataloader
    model.pop('neck')
    model.head.in_channels = fast.model.head.in_channels
    if model.backbone.type == 'Experts':
        model.backbone.network, model.backbone.own = fast.model.backbone, [f'layers.{index}' for index in range(2, 6)]
        model.head.in_channels *= 3
    else:
        model.backbone = fast.model.backbone
    if 'type' not in cfg.data_preprocessor:
        cfg.data_preprocessor = fast.data_preprocessor
    loader.batch_size = fast.train_dataloader.batch_size
    innermost(loader.dataset)['pipeline'] = innermost(fast.train_dataloader.dataset)['pipeline']
    if method not in FIRST_STAGE_OF:
        for key in ('train_cfg', 'optim_wrapper', 'param_scheduler', 'auto_scale_lr'):
            cfg[key] = fast[key]
    if 'open-sampling' in method:
        model.head.loss = dict(type=model.head.loss.type, loss=model.head.loss.loss)
        del loader.dataset['ratio']
    return cfg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', required=True, help='CIFAR-10-LT as train/ and test/ class folders')
    parser.add_argument('--open-set', required=True, help='the pool for Open-Sampling')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/methods'), help='finished runs are kept')
    parser.add_argument('--only', nargs='+', default=[*ONE_STAGE, *FIRST_STAGE_OF, CONTROL])
    args = parser.parse_args()

    results = {}
    args.work_dir.mkdir(parents=True, exist_ok=True)
    for method in args.only:
        record, config = args.work_dir / method / 'scores.json', args.work_dir / f'{method}.py'
        if not record.is_file():
            cfg = on_the_fast_network(method)
            if method in FIRST_STAGE_OF:
                cfg.load_from = str(WorkFolder(args.work_dir / FIRST_STAGE_OF[method]).newest_checkpoint())
            cfg.dump(config)
            pool = args.open_set if 'open-sampling' in method else None
            record.write_text(json.dumps(train_and_test(str(config), record.parent, data=args.data, open_set=pool)))
        results[method] = json.loads(record.read_text())
    print(score_table(results))


if __name__ == '__main__':
    main()
