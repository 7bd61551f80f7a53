from .hooks.complementary_labels import ComplementaryLabelHook
from .hooks.long_tail import LongTailHook
from .hooks.ood import OODHook
from .runner import LongTailRunner
from .schedule import StretchedLR

__all__ = ['ComplementaryLabelHook', 'LongTailHook', 'LongTailRunner', 'OODHook', 'StretchedLR']
