from .hooks.complementary_labels import ComplementaryLabelHook
from .hooks.finetune import FinetuneHook
from .hooks.long_tail import LongTailHook
from .hooks.ood import OODHook
from .runner import LongTailRunner
from .schedule import StretchedLR

__all__ = ['ComplementaryLabelHook', 'FinetuneHook', 'LongTailHook', 'LongTailRunner', 'OODHook', 'StretchedLR']
