_base_ = 'ce_r32_cifar10-lt.py'

custom_hooks = [dict(type='ComplementaryLabelHook')]
_base_.train_dataloader.dataset = dict(
    type='OpenSamplingDataset',
    dataset=_base_.train_dataloader.dataset,
    open_set='data/300K_random_images.npy',
    ratio=4,
)
_base_.model.head.loss = dict(type='OpenSamplingLoss', eta=1.0, loss=_base_.model.head.loss)
# 128 closed and 512 open images a step, on average
train_dataloader = dict(batch_size=640)
auto_scale_lr = dict(base_batch_size=640)
