"""``z − t log β`` (Menon et al., ICLR 2021, arXiv:2007.07314)."""

from ...prior import log_offsets, shares
from ..linear_view import Linear
from ..run import Run
from .base import Correction


class LogitAdjustment(Correction):
    name, setting = 'logit-adjustment', 't'
    grid = tuple(step / 10 for step in range(-5, 21))
    rule = 'subtract the log prior that training left.'

    def head(self, run: Run, value: float) -> Linear:
        return run.view.plain.shifted(-value * log_offsets(shares(run.counts)))

    def untuned(self, run: Run) -> tuple[str, Linear] | None:
        left = run.record.prior_left
        return None if left is None else ('prior left', run.view.plain.shifted(-log_offsets(left)))
