_base_ = 'ce_r8_mnist-lt.py'

custom_hooks = [dict(type='ComplementaryLabelHook')]
_base_.train_dataloader.dataset = dict(
    type='OpenSamplingDataset',
    dataset=_base_.train_dataloader.dataset,
    open_set=dict(type='PhotoPatches'),
    ratio=0.5,
)
_base_.model.head.loss = dict(type='OpenSamplingLoss', loss=_base_.model.head.loss)
train_dataloader = dict(batch_size=48)
auto_scale_lr = dict(base_batch_size=48)
