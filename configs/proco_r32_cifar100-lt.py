_base_ = ['_base_/models/r32.py', '_base_/data/cifar100-lt.py', '_base_/schedules/cifar-proco.py', '_base_/runtime.py']

model = dict(
    type='MultiViewClassifier',
    terms=dict(proco=dict(type='ProCoLoss')),
    head=dict(num_classes=100, loss=dict(type='LogitAdjustedLoss')),
)
contrast_view = dict(
    least_area=0.08,
    flip=0.5,
    operations=['brightness', 'contrast', 'saturation', 'hue'],
    per_image=3.2,
    strength=0.45,
    grey=0.2,
)
data_preprocessor = dict(type='AugmentingPreprocessor', views=[dict(cutout=0.5), contrast_view, contrast_view])
train_dataloader = dict(batch_size=256)
