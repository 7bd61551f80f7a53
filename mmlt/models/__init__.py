from .augment.growing_crops import GrowingCropPreprocessor
from .augment.preprocessor import AugmentingPreprocessor
from .backbones.fast_net import FastNet
from .backbones.resnet32 import ResNet32
from .backbones.timm_features import TimmFeatures
from .experts import Experts, ExpertsHead
from .finetune import FinetuneClassifier
from .heads.cosine import CosineHead
from .heads.lws import LWSHead
from .heads.normalised_linear import NormalisedLinearHead
from .heads.rebalanced import RebalancedHead
from .heads.tde import TDEHead
from .losses.class_balanced import ClassBalancedLoss
from .losses.label_aware_smoothing import LabelAwareSmoothingLoss
from .losses.ldam import LDAMLoss
from .losses.logit_adjusted import LogitAdjustedLoss
from .losses.open_sampling import OpenSamplingLoss
from .second_stage import SecondStageClassifier
from .views.classifier import MultiViewClassifier
from .views.proco import ProCoLoss
from .views.self_distillation import SelfDistillationLoss

__all__ = [
    'AugmentingPreprocessor',
    'ClassBalancedLoss',
    'CosineHead',
    'Experts',
    'ExpertsHead',
    'FastNet',
    'FinetuneClassifier',
    'GrowingCropPreprocessor',
    'LDAMLoss',
    'LWSHead',
    'LabelAwareSmoothingLoss',
    'LogitAdjustedLoss',
    'MultiViewClassifier',
    'NormalisedLinearHead',
    'OpenSamplingLoss',
    'ProCoLoss',
    'RebalancedHead',
    'ResNet32',
    'SecondStageClassifier',
    'SelfDistillationLoss',
    'TDEHead',
    'TimmFeatures',
]
