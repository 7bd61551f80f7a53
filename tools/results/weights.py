"""The weights in ``zoo/``, and their ``model-index.yml``."""

from pathlib import Path

import torch
import yaml
from rows import DATA_SETS, data_set_of, is_as_configured, is_shipped_recipe

from mmlt.analysis.run import Run
from mmlt.analysis.write_run import bare_checkpoint

CONFIGS = (
    'tde_r32_cifar10-lt',
    'open-sampling_r32_cifar10-lt',
    'open-sampling-cheap_r32_cifar10-lt',
    'best_r32_cifar10-lt',
    'best_r32_cifar100-lt',
)


def holds(row: dict) -> bool:
    return row['config'] in CONFIGS and int(row['seed']) == 0 and is_shipped_recipe(row) and is_as_configured(row)


def write_weights(run: Run, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    torch.save(bare_checkpoint(run), path)


def write_index(rows: list[dict], path: Path) -> None:
    models = []
    for row in rows:
        name, data_set = row['config'], DATA_SETS[data_set_of(row)]
        size = {'Epochs': int(row['epochs']), 'Parameters': int(row['parameters'])}
        score = {'Top 1 Accuracy': float(row['top1'])}
        models.append(
            {
                'Name': name,
                'In Collection': 'mmlt',
                'Metadata': {'Training Data': data_set, **size},
                'Results': [{'Task': 'Image Classification', 'Dataset': data_set, 'Metrics': score}],
                'Config': f'configs/{name}.py',
                'Weights': f'zoo/{name}.pth',
            }
        )
    index = {'Collections': [{'Name': 'mmlt', 'README': 'docs/results.md'}], 'Models': models}
    path.write_text(yaml.safe_dump(index, sort_keys=False))
