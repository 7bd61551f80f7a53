_base_ = 'ce_r50_imagenet-lt.py'

model = dict(head=dict(loss=dict(type='LogitAdjustedLoss')))
