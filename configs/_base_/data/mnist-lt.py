data_preprocessor = dict(num_classes=10, mean=[33.3] * 3, std=[78.6] * 3, to_rgb=True)
train_pipeline = [
    dict(type='LoadImage'),
    dict(type='Resize', scale=28, interpolation='area'),
    dict(type='RandomCrop', crop_size=28, padding=2),
    dict(type='PackInputs'),
]
test_pipeline = [*train_pipeline[:2], dict(type='PackInputs')]

train_dataloader = dict(
    batch_size=32,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(
        type='LongTailDataset',
        imbalance_ratio=100,
        dataset=dict(type='MNIST5k', split='train', pipeline=train_pipeline),
    ),
)
val_dataloader = dict(
    batch_size=128,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='MNIST5k', split='test', pipeline=test_pipeline),
)
test_dataloader = val_dataloader
