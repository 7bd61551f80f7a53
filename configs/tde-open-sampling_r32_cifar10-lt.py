_base_ = 'open-sampling_r32_cifar10-lt.py'

model = dict(backbone=dict(double_last_block=True), head=dict(type='TDEHead', in_channels=128))
