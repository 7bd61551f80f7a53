_base_ = 'self-distillation_r32_cifar100-lt.py'

model = dict(
    backbone=dict(type='Experts', network=dict(type='ResNet32', widths=(16, 24, 48)), own=['layer2', 'layer3']),
    neck=None,
    head=dict(type='ExpertsHead', in_channels=3 * 48),
)
