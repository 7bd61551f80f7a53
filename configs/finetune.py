# A pretrained backbone under a head that corrects for the prior: mmlt train finetune --data DIR
_base_ = '_base_/runtime.py'

custom_hooks = [dict(type='LongTailHook'), dict(type='FinetuneHook')]
data_preprocessor = dict(num_classes=10, to_rgb=True)
model = dict(
    type='FinetuneClassifier',
    tune_backbone=False,
    backbone=dict(type='TimmFeatures', model_name='vit_small_patch14_dinov2.lvd142m', weights=None, size=126),
    head=dict(type='CosineHead', num_classes=10, scale=25.0, loss=dict(type='LogitAdjustedLoss')),
)

# A frozen backbone sees each image once, through the test pipeline.
train_pipeline = [
    dict(type='LoadImage'),
    dict(type='RandomResizedCrop', scale=224, crop_ratio_range=(0.5, 1.0), interpolation='bicubic'),
    dict(type='RandomFlip', prob=0.5, direction='horizontal'),
    dict(type='PackInputs'),
]
test_pipeline = [
    dict(type='LoadImage'),
    dict(type='ResizeEdge', scale=224, edge='short', interpolation='bicubic', backend='pillow'),
    dict(type='CenterCrop', crop_size=224),
    dict(type='PackInputs'),
]
train_dataloader = dict(
    batch_size=128,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(type='UserImages', data_root='data/images', split='train', pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=32,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='UserImages', data_root='data/images', split='val', pipeline=test_pipeline),
)
test_dataloader = {**val_dataloader, 'dataset': {**val_dataloader['dataset'], 'split': 'test'}}

train_cfg = dict(by_epoch=True, max_epochs=10, val_interval=1000)
optim_wrapper = dict(
    optimizer=dict(type='AdamW', lr=1e-3, weight_decay=0.01),
    paramwise_cfg=dict(custom_keys={'backbone': dict(lr_mult=0.01)}),
)
param_scheduler = dict(type='StretchedLR', by_epoch=False, cosine=True)
auto_scale_lr = dict(enable=True, base_batch_size=128)
