_base_ = 'open-sampling_r32_cifar10-lt.py'

model = dict(head=dict(type='CosineHead', loss=dict(loss=dict(type='LDAMLoss', reweight_after=0.8))))
