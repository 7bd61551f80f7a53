from .hooks.complementary_labels import ComplementaryLabelHook
from .hooks.finetune import FinetuneHook
from .hooks.long_tail import LongTailHook
from .hooks.ood import OODHook
from .muon import ConvMuon
from .recording_runner import RecordingRunner
from .runner import LongTailRunner
from .schedule import StretchedLR

__all__ = [
    'ComplementaryLabelHook',
    'ConvMuon',
    'FinetuneHook',
    'LongTailHook',
    'LongTailRunner',
    'OODHook',
    'RecordingRunner',
    'StretchedLR',
]
