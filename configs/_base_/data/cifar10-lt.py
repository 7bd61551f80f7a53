data_preprocessor = dict(
    num_classes=10,
    mean=[255 * value for value in (0.4914, 0.4822, 0.4465)],
    std=[255 * value for value in (0.2023, 0.1994, 0.2010)],
    to_rgb=True,
)
# Resize leaves CIFAR as it is, and fits other images to the network.
train_pipeline = [
    dict(type='LoadImage'),
    dict(type='Resize', scale=32, interpolation='area'),
    dict(type='RandomCrop', crop_size=32, padding=4),
    dict(type='RandomFlip', prob=0.5, direction='horizontal'),
    dict(type='PackInputs'),
]
test_pipeline = [*train_pipeline[:2], dict(type='PackInputs')]

train_dataloader = dict(
    batch_size=128,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(
        type='LongTailDataset',
        imbalance_ratio=100,
        dataset=dict(type='CIFAR10BGR', data_root='data/cifar10', split='train', pipeline=train_pipeline),
    ),
)
# CIFAR has no validation split, so nothing is chosen on these scores.
val_dataloader = dict(
    batch_size=128,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='CIFAR10BGR', data_root='data/cifar10', split='test', pipeline=test_pipeline),
)
test_dataloader = val_dataloader
