_base_ = 'self-distillation_r50_imagenet-lt.py'

# Never trained. The experts' stages keep their full width.
model = dict(
    backbone=dict(_delete_=True, type='Experts', network=_base_.model.backbone, own=['layer3', 'layer4']),
    neck=None,
    head=dict(type='ExpertsHead', in_channels=3 * 2048),
)
