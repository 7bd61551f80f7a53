"""The settings that a checkpoint's weights answer to, so that a resume cannot change them."""

from collections.abc import Iterator
from typing import Any

from ..datasets.configs import layers
from ..errors import UsageError
from ..host.config_text import read_settings

# These say where the first weights came from, which no longer matters.
_STARTING_POINTS = {'init_cfg', 'pretrained', 'weights'}


def stored_settings(checkpoint: dict) -> dict[str, Any]:
    text = (checkpoint.get('meta') or {}).get('cfg')
    return read_settings(text) if isinstance(text, str) else {}


def flattened(value: Any, path: str, ignored: set[str]) -> Iterator[tuple[str, Any]]:
    """Nested settings as ``--cfg-options`` names them."""
    if isinstance(value, dict):
        for key in value.keys() - ignored:
            yield from flattened(value[key], f'{path}.{key}', ignored)
    elif isinstance(value, list | tuple) and any(isinstance(item, dict) for item in value):
        for index, item in enumerate(value):
            yield from flattened(item, f'{path}.{index}', ignored)
    elif value is not None:
        yield path, list(value) if isinstance(value, tuple) else value


def _recipe(settings: dict) -> dict[str, Any]:
    loader = settings.get('train_dataloader') or {}
    wrappers = [part for part in layers(loader.get('dataset', {})) if 'dataset' in part]
    parts = {
        'model': settings.get('model'),
        'data_preprocessor': settings.get('data_preprocessor'),
        'train_dataloader.sampler': loader.get('sampler'),
        'the wrappers of train_dataloader.dataset': ', '.join(str(part.get('type')) for part in wrappers),
        'optim_wrapper.optimizer.type': (settings.get('optim_wrapper') or {}).get('optimizer', {}).get('type'),
    }
    return dict(pair for path, part in parts.items() for pair in flattened(part, path, _STARTING_POINTS))


def check_same_recipe(checkpoint: dict, config_text: str, source: object) -> None:
    stored, current = stored_settings(checkpoint), read_settings(config_text)
    if 'model' not in stored or 'model' not in current:
        return
    then, now = _recipe(stored), _recipe(current)
    for key in sorted(then.keys() | now.keys()):
        if then.get(key) != now.get(key):
            raise UsageError(
                f'Cannot resume {source}: {key} was {then.get(key)!r} and is now {now.get(key)!r}. Resume with the '
                'config in its work folder, or start a new run from its weights with --cfg-options load_from=PATH '
                'and no --resume.'
            )
