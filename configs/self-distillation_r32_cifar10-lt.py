_base_ = ['_base_/models/r32.py', '_base_/data/cifar10-lt.py', '_base_/schedules/cifar-long.py', '_base_/runtime.py']

model = dict(
    type='MultiViewClassifier',
    terms=dict(distillation=dict(type='SelfDistillationLoss')),
    head_views=(0, 1),
    head=dict(loss=dict(type='LogitAdjustedLoss')),
)
weak_view = dict(operations=['rotate'], per_image=1, strength=1 / 3)
data_preprocessor = dict(type='AugmentingPreprocessor', views=[weak_view, dict(cutout=0.5)])
train_dataloader = dict(batch_size=64)
optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.1, momentum=0.9, nesterov=True, weight_decay=5e-4))
auto_scale_lr = dict(base_batch_size=64)
