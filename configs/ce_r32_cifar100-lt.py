_base_ = [
    '_base_/models/r32.py',
    '_base_/data/cifar100-lt.py',
    '_base_/schedules/cifar.py',
    '_base_/runtime.py',
]

model = dict(head=dict(num_classes=100))
