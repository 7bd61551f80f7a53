_base_ = 'ce_r32_cifar10-lt.py'

model = dict(head=dict(loss=dict(type='ClassBalancedLoss', reweight_after=0.8)))
