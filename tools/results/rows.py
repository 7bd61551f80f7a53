"""A finished run as rows of the results table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config
from published import AUTHORS_ALPHA

import mmlt
from mmlt.analysis.corrections import CORRECTIONS
from mmlt.analysis.linear_view import Linear
from mmlt.analysis.model import Model, find_run
from mmlt.analysis.rebalance import test_scores
from mmlt.analysis.run import Run
from mmlt.commands.overrides import use_data
from mmlt.datasets.configs import innermost
from mmlt.engine.hooks.cost import read_cost
from mmlt.engine.recipe import flattened
from mmlt.errors import UsageError
from mmlt.host.safe_loading import peek

DATA_SETS = {'cifar10-lt': 'CIFAR-10-LT', 'cifar100-lt': 'CIFAR-100-LT'}
SCORES = ('top1', 'top1_held_out', 'many', 'medium', 'few')
_SETTINGS = ('config', 'changes', 'pool', 'seed', 'parameters', 'epochs', 'alpha_rule', 'alpha')
COLUMNS = (*_SETTINGS, *SCORES, 'seconds', 'hardware')
SHIPPED = 'shipped'
STANDARD_POOLS = ('', 'open-set', 'train', 'cifar100-train')
_SCHEDULE = ('train_cfg', 'optim_wrapper', 'param_scheduler', 'auto_scale_lr')
_RECIPE = ('model', 'data_preprocessor', 'train_dataloader', 'custom_hooks', 'load_from', *_SCHEDULE)
_WITHOUT_EFFECT = {
    *('num_workers', 'persistent_workers', 'pin_memory', 'collate_fn', 'val_interval', 'open_set'),
    'count_accumulated',  # it acts only through accumulative_counts, which is a change of its own
}
_ALPHA_GRID = np.arange(61) / 20


def changes(trained: Config, name: str) -> str:
    """Where a run's recipe departs from today's shipped config, as ``--cfg-options``."""
    shipped, images = Config.fromfile(mmlt.config_path(name)), innermost(trained.train_dataloader.dataset)
    if images['type'] == 'UserImages':
        use_data(shipped, {'data_root': images['data_root']})
    was, now = (
        dict(pair for key in _RECIPE for pair in flattened(cfg.get(key), key, _WITHOUT_EFFECT))
        for cfg in (trained, shipped)
    )
    differing = [key for key in sorted(was.keys() | now.keys()) if was.get(key) != now.get(key)]
    return ' '.join(f'{key}={was.get(key)}'.replace(' ', '') for key in differing)


def is_held_out(labels: np.ndarray) -> np.ndarray:
    """Every second test image of each class. Recipes are tuned on the others."""
    held_out = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        held_out[np.flatnonzero(labels == label)[1::2]] = True
    return held_out


def open_finished(folder: Path) -> tuple[str, Run]:
    """The config's name and the run at its last epoch, in fp32."""
    config, path = find_run(str(folder))
    cfg, epoch = Config.fromfile(config), peek(path)['meta'].get('epoch')
    if epoch != cfg.train_cfg.max_epochs:
        raise UsageError(f'{folder} is at epoch {epoch} of {cfg.train_cfg.max_epochs}. Finish it with --resume.')
    cfg.merge_from_dict({'speed.precision': 'fp32'})
    return config.stem, Run(Model(cfg, path))


def rows_of(name: str, run: Run) -> Iterator[dict[str, Any]]:
    """One row; for TDE, one for each way to choose α."""
    features, labels = run.features('test')
    held_out, cost = is_held_out(labels.numpy()), read_cost(run.model.checkpoint)
    shared = dict(
        config=name,
        changes=changes(run.cfg, name),
        pool=Path(run.cfg.train_dataloader.dataset.get('open_set', '')).stem,
        seed=run.cfg.randomness.seed,
        parameters=sum(parameter.numel() for parameter in run.model.network.parameters()),
        epochs=run.cfg.train_cfg.max_epochs,
        seconds=round(cost['seconds']) if cost else '',
        hardware=cost.get('hardware', ''),
    )

    def accuracy(head: Linear, half: np.ndarray) -> float:
        return 100 * (head.predict(features)[1] == labels).numpy()[half].mean()

    def row(head: Linear, **alpha: str) -> dict[str, Any]:
        scores = {**test_scores(run, head), 'top1_held_out': accuracy(head, held_out)}
        return {**shared, **alpha, **{key: f'{scores[key]:.2f}' for key in SCORES if key in scores}}

    tde = CORRECTIONS['tde']
    if not tde.applies(run):
        yield row(run.view.trained)
        return
    alphas = {
        'auto' if run.cfg.model.head.get('alpha', 'auto') == 'auto' else SHIPPED: tde.in_use(run) or 0.0,
        'none': 0.0,
        **({'authors': AUTHORS_ALPHA[name]} if name in AUTHORS_ALPHA else {}),
        'tuned': max(_ALPHA_GRID, key=lambda alpha: accuracy(tde.head(run, alpha), ~held_out)),
    }
    for rule, alpha in alphas.items():
        yield row(tde.head(run, alpha), alpha_rule=rule, alpha=f'{alpha:.2f}')


def data_set_of(row: dict) -> str:
    return row['config'].rpartition('_')[2]


def is_shipped_recipe(row: dict) -> bool:
    return not row['changes'] and row['pool'] in STANDARD_POOLS


def is_as_configured(row: dict[str, Any]) -> bool:
    """Whether `mmlt test` gives this row, with no option."""
    return row.get('alpha_rule', '') in ('', 'auto', SHIPPED)
