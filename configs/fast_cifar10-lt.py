# For a short run from scratch. docs/results.md says how it was tuned.
_base_ = ['_base_/data/cifar10-lt.py', '_base_/runtime.py']

model = dict(
    type='ImageClassifier',
    backbone=dict(type='FastNet', widths=(48, 96, 192), average_views=True),
    head=dict(type='CosineHead', num_classes=10, in_channels=192, scale=16, loss=dict(type='LogitAdjustedLoss')),
    train_cfg=dict(augments=dict(type='CutMix', alpha=1.0), probs=0.5),
)
data_preprocessor = dict(type='AugmentingPreprocessor', per_image=1, strength=0.7)
_base_.train_dataloader.dataset.dataset.pipeline[2].padding = 2

train_cfg = dict(by_epoch=True, max_epochs=70, val_interval=70)
optim_wrapper = dict(optimizer=dict(type='ConvMuon', lr=0.04, weight_decay=5e-4))
param_scheduler = dict(type='StretchedLR', by_epoch=False, warmup=0.05, cosine=True)
auto_scale_lr = dict(enable=True, base_batch_size=128, count_accumulated=True)
