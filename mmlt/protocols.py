"""What a loss, head, sampler or metric can tell the engine. ``docs/extending.md`` has an example."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from torch import Tensor

from .errors import UsageError, missing_hook
from .prior import Counts, Prior


class PriorUser:
    """A part of the model, or a metric, that is handed ``self.prior`` before the first step and as it changes."""

    prior: Prior | None = None
    _own_counts: np.ndarray | None = None

    def use_own_counts(self, class_counts: Counts | None) -> None:
        """Take a ``class_counts=`` argument, which overrides the counts that are handed over."""
        if class_counts is not None:
            self.set_prior(Prior.from_counts(class_counts))
            self._own_counts = np.asarray(class_counts)

    def set_prior(self, prior: Prior) -> None:
        self.prior = prior.with_counts(self._own_counts)
        self.prior_changed(self.prior)

    def prior_changed(self, prior: Prior) -> None:
        """Recompute whatever follows from the prior."""

    def require_prior(self, num_classes: int) -> Prior:
        name = type(self).__name__
        if self.prior is None:
            raise missing_hook(name, otherwise=' (or give it class_counts=[...])')
        if len(self.prior.counts) != num_classes:
            raise UsageError(
                f'{name} has counts for {len(self.prior.counts)} classes, but the head has {num_classes}. '
                'Make class_counts and num_classes agree.'
            )
        return self.prior


@runtime_checkable
class LeavesPrior(Protocol):
    """A loss that knows how much of the prior it leaves in the model. For any other loss that is unknown."""

    def prior_left(self, prior: Prior) -> np.ndarray | None:
        """The class shares that the logits carry after training under ``prior``, or None where it is unknown."""


@runtime_checkable
class SetsClassShares(Protocol):
    """A sampler that draws the classes in other shares than the data has."""

    #: The length of the schedule, which is set before the first step.
    total_epochs: int | None

    def class_shares(self, epoch: int) -> np.ndarray: ...


class StepsWithOptimizer:
    """A part of the model with running state. Accumulated batches make one step."""

    #: True once the engine has taken on calling ``after_optimizer_step``.
    is_stepped = False

    def after_optimizer_step(self) -> None:
        raise NotImplementedError


class LinearMap(NamedTuple):
    """``logits = x @ weight.T + bias``, where ``x`` is the head's ``pre_logits``.

    With ``slices``, ``x`` is first cut into that many equal parts, and each is scaled to unit length.
    """

    weight: Tensor
    bias: Tensor
    slices: int = 0


@runtime_checkable
class LinearHead(Protocol):
    """A head whose weights can be analysed and refitted. Of any other head, only the logits are used."""

    def as_linear(self, training: bool = False) -> LinearMap:
        """The map that gives its test logits, or with ``training`` those that its loss sees."""


@runtime_checkable
class DescribesItself(Protocol):
    """A head or a metric with something to log beside each score."""

    def describe(self) -> str: ...


def still_holds(part: Any, claim: str, *about: str) -> bool:
    """Whether the method ``claim`` was written for this part: no subclass has since replaced what it is ``about``."""
    for kind in type(part).__mro__:
        if claim in vars(kind):
            return True
        if any(name in vars(kind) for name in about):
            break
    return False
