"""Corrections of a finished head, one a file. Without validation images, the first that has a rule is taken."""

from .base import Correction
from .crt import Crt
from .logit_adjustment import LogitAdjustment
from .lws import Lws
from .tau_norm import TauNorm
from .tde import Tde

CORRECTIONS: dict[str, Correction] = {kind.name: kind() for kind in (Tde, LogitAdjustment, TauNorm, Lws, Crt)}
