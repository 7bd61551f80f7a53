"""Another α for a ``TDEHead``."""

from ...models import TDEHead
from ..linear_view import Linear
from ..run import Run
from .base import Correction


class Tde(Correction):
    name, setting = 'tde', 'alpha'
    grid = tuple(step / 5 for step in range(20))
    rule = 'automatic alpha, fitted to the class counts.'

    def applies(self, run: Run) -> bool:
        return isinstance(run.model.network.head, TDEHead) and run.view.has_features

    def head(self, run: Run, value: float) -> Linear:
        return Linear.of(run.model.network.head.at_alpha(value))

    def untuned(self, run: Run) -> tuple[str, Linear] | None:
        head = run.model.network.head
        if not (head.prior_left.any() and head.mean_weight):
            return None
        alpha = float(head.fitted_alpha())
        return self.labelled(alpha), self.head(run, alpha)

    def in_use(self, run: Run) -> float:
        return float(run.model.network.head.current_alpha())
