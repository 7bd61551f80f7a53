_base_ = '_base_/open-sampling_r32_cifar10-lt.py'

# The authors' code divides the open term by its summed weights, so their η of 1 is 0.86 here.
model = dict(head=dict(loss=dict(eta=0.86), init_cfg=dict(type='Kaiming', layer='Linear', mode='fan_in')))
