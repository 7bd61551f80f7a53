_base_ = [
    '_base_/models/r32.py',
    '_base_/data/cifar10-lt.py',
    '_base_/schedules/cifar-tde.py',
    '_base_/runtime.py',
]

model = dict(backbone=dict(double_last_block=True), head=dict(type='TDEHead', num_classes=10, in_channels=128))
train_dataloader = dict(batch_size=256)
