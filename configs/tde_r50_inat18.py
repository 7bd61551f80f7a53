_base_ = [
    '_base_/models/r50.py',
    '_base_/data/inat18.py',
    '_base_/schedules/imagenet.py',
    '_base_/runtime.py',
]

model = dict(head=dict(type='TDEHead', num_classes=8142, momentum=0.995))
