"""The accuracy column of docs/methods.md: every CIFAR-10-LT config on one short schedule."""

import argparse
import json
from pathlib import Path

from mmlt.commands.compare import score_table, train_and_test
from mmlt.engine.work_folder import WorkFolder

ONE_STAGE = (
    *('ce', 'tde', 'balanced-softmax', 'cb', 'cb-focal', 'drw', 'ldam', 'ldam-drw', 'mixup'),
    *('balanced-sampling', 'sqrt-sampling', 'progressive-sampling', 'drs'),
    *('open-sampling', 'balanced-softmax-open-sampling', 'ldam-drw-open-sampling'),
)
FIRST_STAGE_OF = {'crt': 'ce', 'lws': 'ce', 'mislas': 'mixup'}
# A pool's usual share and weight overshoot on a schedule this short, and would cost five times as much.
SMALL_OPEN_SHARE = (
    *('train_dataloader.dataset.ratio=0.5', 'model.head.loss.eta=0.1'),
    *('train_dataloader.batch_size=192', 'auto_scale_lr.base_batch_size=192'),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', required=True, help='CIFAR-10-LT as train/ and test/ class folders')
    parser.add_argument('--open-set', required=True, help='the pool for Open-Sampling')
    parser.add_argument('--epochs', type=int, default=8, help='second stages get a quarter of this')
    parser.add_argument('--blocks', type=int, default=1, help='1 is ResNet-8, and 5 ResNet-32')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/methods'), help='finished runs are kept')
    parser.add_argument('--only', nargs='+', default=[*ONE_STAGE, *FIRST_STAGE_OF])
    args = parser.parse_args()

    results = {}
    for method in args.only:
        record = args.work_dir / method / f'{args.epochs}-epochs-{args.blocks}-blocks.json'
        if not record.is_file():
            epochs = max(args.epochs // 4, 1) if method in FIRST_STAGE_OF else args.epochs
            options = [f'train_cfg.max_epochs={epochs}']
            options.append(f'model.backbone.blocks_per_stage={args.blocks}')
            if method in FIRST_STAGE_OF:
                options.append(f'load_from={WorkFolder(args.work_dir / FIRST_STAGE_OF[method]).newest_checkpoint()}')
            pool = args.open_set if 'open-sampling' in method else None
            options += SMALL_OPEN_SHARE if pool else ()
            scores = train_and_test(f'{method}_r32_cifar10-lt', record.parent, options, data=args.data, open_set=pool)
            record.write_text(json.dumps(scores))
        results[method] = json.loads(record.read_text())
    print(score_table(results))


if __name__ == '__main__':
    main()
