_base_ = [
    '_base_/models/r50.py',
    '_base_/data/imagenet-lt.py',
    '_base_/schedules/imagenet.py',
    '_base_/runtime.py',
]
