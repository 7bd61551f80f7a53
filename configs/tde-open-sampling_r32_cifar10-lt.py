_base_ = 'open-sampling_r32_cifar10-lt.py'

# 'auto' has no rule under Open-Sampling. This α is not tuned: `mmlt rebalance` can choose one.
model = dict(backbone=dict(double_last_block=True), head=dict(type='TDEHead', in_channels=128, alpha=0.5))
