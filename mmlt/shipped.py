"""Find the configs that ship with mmlt."""

from difflib import get_close_matches
from pathlib import Path

from .errors import UsageError

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds the configs inside the package, a checkout beside it.
CONFIGS = _PACKAGE / 'configs' if (_PACKAGE / 'configs').is_dir() else _PACKAGE.parent / 'configs'


def config_path(name: str) -> str:
    """The path of a shipped config, as in ``_base_ = [__import__('mmlt').config_path('quickstart')]``."""
    name = name.removesuffix('.py')
    path = CONFIGS / f'{name}.py'
    if not path.is_file():
        names = sorted(config.stem for config in CONFIGS.glob('*.py'))
        choices = ', '.join(get_close_matches(name, names) or names)
        raise UsageError(f'{name} is neither a config file nor a shipped config. Try one of: {choices}')
    return str(path)
