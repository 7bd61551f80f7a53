_base_ = 'ce_r32_cifar10-lt.py'

# A second stage: add --cfg-options load_from=CHECKPOINT of the base config.
model = dict(type='SecondStageClassifier', update_bn_stats=True, new_head=True)
train_dataloader = dict(sampler=dict(type='RebalancingSampler'))
param_scheduler = dict(_delete_=True, type='StretchedLR', by_epoch=False, cosine=True)
train_cfg = dict(max_epochs=10)
