_base_ = 'ce_r32_cifar10-lt.py'

# A second stage: add --cfg-options load_from=CHECKPOINT of mixup_r32_cifar10-lt.
model = dict(
    type='SecondStageClassifier',
    update_bn_stats=True,
    head=dict(
        type='LWSHead',
        train_weights=True,
        loss=dict(type='LabelAwareSmoothingLoss', smooth_head=0.3, smooth_tail=0.0),
    ),
)
train_dataloader = dict(sampler=dict(type='RebalancingSampler'))
param_scheduler = dict(_delete_=True, type='StretchedLR', by_epoch=False, cosine=True)
train_cfg = dict(max_epochs=10)
