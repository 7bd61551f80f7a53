_base_ = 'tde_r32_cifar10-lt.py'

custom_hooks = [dict(type='ComplementaryLabelHook')]
_base_.train_dataloader.dataset = dict(
    type='OpenSamplingDataset',
    dataset=_base_.train_dataloader.dataset,
    open_set='data/300K_random_images.npy',
    ratio=1,
)
_base_.model.head.loss = dict(type='OpenSamplingLoss', eta=0.5, expected=True, loss=_base_.model.head.loss)
# 256 closed and 256 open images a step, on average
train_dataloader = dict(batch_size=512)
auto_scale_lr = dict(base_batch_size=512)
# TDE's 120 epochs at the full rate, and 20 of its 80 after the drop
train_cfg = dict(max_epochs=140)
param_scheduler = dict(warmup=5 / 140, milestones=[120 / 140])
