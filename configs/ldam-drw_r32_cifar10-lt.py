_base_ = 'ce_r32_cifar10-lt.py'

model = dict(head=dict(type='CosineHead', loss=dict(type='LDAMLoss', reweight_after=0.8)))
