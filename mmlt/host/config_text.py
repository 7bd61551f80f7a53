"""Write configs so that text stays text, and read them back without running them.

mmengine's ``dump`` escapes neither dict keys nor ``{{ }}``, which its ``fromfile`` then substitutes inside strings, so
a class name or a path can become code. Can go when it escapes both.
"""

import ast
import keyword
import math
from typing import Any

import numpy as np
from mmengine.config import Config

_LINE = 100


class EscapingConfig(Config):
    """All of the host's dumps go through ``pretty_text``."""

    @classmethod
    def of(cls, cfg: Config) -> 'EscapingConfig':
        escaping: Any = cls.__new__(cls)
        escaping.__dict__.update(vars(cfg))
        return escaping

    @property
    def pretty_text(self) -> str:
        settings = sorted(self.to_dict().items())
        return ''.join(f'{name} = {_source(value)}\n' for name, value in settings if _is_name(name))


def _is_name(key: Any) -> bool:
    return isinstance(key, str) and key.isascii() and key.isidentifier() and not keyword.iskeyword(key)


def _source(value: Any, indent: str = '') -> str:
    inner = f'{indent}    '
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict) and all(map(_is_name, value)):
        return _listed('dict(', [f'{key}={_source(item, inner)}' for key, item in value.items()], ')', indent)
    if isinstance(value, dict):
        return _listed('{', [f'{_source(key)}: {_source(item, inner)}' for key, item in value.items()], '}', indent)
    if isinstance(value, list | tuple | range):
        opening, closing = '()' if isinstance(value, tuple) else '[]'
        return _listed(opening, [_source(item, inner) for item in value], closing, indent)
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if value is None or isinstance(value, int | float):
        return repr(value)
    text = f'{value.__module__}.{value.__qualname__}' if hasattr(value, '__qualname__') else str(value)
    return repr(text).replace('{', r'\x7b')


def _listed(opening: str, items: list[str], closing: str, indent: str) -> str:
    line = ', '.join(items) + ',' * (opening == '(' and len(items) == 1)
    if len(indent) + len(line) <= _LINE and '\n' not in line:
        return opening + line + closing
    return ''.join([opening, '\n', *(f'{indent}    {item},\n' for item in items), indent, closing])


def read_settings(text: str) -> dict[str, Any]:
    """The values in a dumped config, for comparing. Whatever is not a plain value stays as its source text."""
    try:
        statements = ast.parse(text).body
    except (SyntaxError, ValueError):
        return {}
    return {ast.unparse(node.targets[0]): _value(node.value) for node in statements if isinstance(node, ast.Assign)}


def _value(node: Any) -> Any:
    if isinstance(node, ast.Call) and ast.unparse(node.func) == 'dict':
        return {
            **(_value(node.args[0]) if node.args and isinstance(node.args[0], ast.Dict) else {}),
            **{part.arg: _value(part.value) for part in node.keywords},
        }
    if isinstance(node, ast.Dict):
        return {str(_value(key)): _value(item) for key, item in zip(node.keys, node.values) if key is not None}
    if isinstance(node, ast.List | ast.Tuple):
        return list(map(_value, node.elts))
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ast.unparse(node)
