_base_ = 'open-sampling_fast_cifar10-lt.py'

model = dict(head=dict(type='TDEHead', loss=dict(eta=0.3)))
# 128 closed and 128 open images a step, on average
train_dataloader = dict(batch_size=256, dataset=dict(ratio=1))
auto_scale_lr = dict(base_batch_size=256)
