"""Find the parts of a running model."""

from typing import Any, TypeVar

from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

T = TypeVar('T')


def bare_model(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def modules_of(runner: Runner, kind: type[T]) -> list[T]:
    return [module for module in runner.model.modules() if isinstance(module, kind)]


def heads_of(runner: Runner) -> list[Any]:
    return [module for module in runner.model.modules() if hasattr(module, 'loss_module')]
