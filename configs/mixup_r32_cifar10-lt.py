_base_ = 'ce_r32_cifar10-lt.py'

model = dict(train_cfg=dict(augments=dict(type='Mixup', alpha=1.0)))
