_base_ = [
    '_base_/models/r50.py',
    '_base_/data/places-lt.py',
    '_base_/schedules/imagenet.py',
    '_base_/runtime.py',
]

model = dict(head=dict(type='TDEHead', num_classes=365, momentum=0.995))
