_base_ = 'ce_r50_imagenet-lt.py'

# The authors give no ImageNet-LT recipe, so η and ratio are not tuned. Name the pool with --open-set.
custom_hooks = [dict(type='ComplementaryLabelHook')]
_base_.train_dataloader.dataset = dict(
    type='OpenSamplingDataset', dataset=_base_.train_dataloader.dataset, open_set=None, ratio=1
)
_base_.model.head.loss = dict(type='OpenSamplingLoss', eta=0.5, loss=_base_.model.head.loss)
train_dataloader = dict(batch_size=128)
auto_scale_lr = dict(base_batch_size=1024)
