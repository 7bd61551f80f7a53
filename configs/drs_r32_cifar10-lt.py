_base_ = 'ce_r32_cifar10-lt.py'

train_dataloader = dict(sampler=dict(type='RebalancingSampler', start=0.8))
