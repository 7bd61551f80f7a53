# A pretrained backbone under a head that corrects for the prior: mmlt train finetune --data DIR
_base_ = '_base_/runtime.py'

custom_hooks = [dict(type='LongTailHook'), dict(type='FinetuneHook')]
data_preprocessor = dict(num_classes=10, to_rgb=True)
model = dict(
    type='FinetuneClassifier',
    tune='head',
    backbone=dict(type='TimmFeatures', model_name='vit_small_patch14_dinov2.lvd142m', weights=None, size='auto'),
    head=dict(num_classes=10, loss=dict(type='LogitAdjustedLoss')),
)
train_cfg = dict(by_epoch=True, val_interval=1000)
optim_wrapper = dict()
param_scheduler = dict(type='StretchedLR', by_epoch=False, cosine=True)
auto_scale_lr = dict(enable=True, base_batch_size=128, count_accumulated=True)

# One of these fills in whatever is not set above or by you. The config in the work folder has the result.
finetune_recipes = dict(
    # tune='head'. The head is fitted before the first step, so the one epoch only logs the loss and saves the model.
    fit=dict(
        model=dict(fit_head=True, backbone=dict(patch_statistics=True), head=dict(type='LinearClsHead')),
        optim_wrapper=dict(optimizer=dict(type='SGD', lr=0.0)),
        train_dataloader=dict(batch_size=128),
        train_cfg=dict(max_epochs=1),
    ),
    # tune='adapters': LIFT+
    adapters=dict(
        model=dict(head=dict(type='CosineHead', scale=25.0)),
        data_preprocessor=dict(type='GrowingCropPreprocessor', least_area=0.08),
        optim_wrapper=dict(optimizer=dict(type='SGD', lr=0.02, momentum=0.9, weight_decay=5e-4)),
        train_dataloader=dict(batch_size=32),
        train_cfg=dict(max_epochs=5),
    ),
    # tune='all', and tune='head' with a neck, LoRAModel, Mixup, or a head, loss or optimizer of your own
    steps=dict(
        model=dict(head=dict(type='CosineHead', scale=25.0)),
        data_preprocessor=dict(type='GrowingCropPreprocessor', least_area=0.5),
        optim_wrapper=dict(
            optimizer=dict(type='AdamW', lr=1e-3, weight_decay=0.01),
            paramwise_cfg=dict(custom_keys={'backbone.network': dict(lr_mult=0.01)}),
        ),
        train_dataloader=dict(batch_size=128),
        train_cfg=dict(max_epochs=10),
    ),
)

# 'auto' follows the backbone's size. A frozen backbone sees each image once, through the test pipeline.
test_pipeline = [
    dict(type='LoadImage', min_side='auto'),
    dict(type='Resize', scale='auto', interpolation='bicubic', backend='pillow'),
    dict(type='PackInputs'),
]
train_pipeline = [*test_pipeline[:-1], dict(type='RandomFlip', prob=0.5, direction='horizontal'), test_pipeline[-1]]
train_dataloader = dict(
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
