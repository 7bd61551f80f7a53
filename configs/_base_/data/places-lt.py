_base_ = 'imagenet-lt.py'

data_preprocessor = dict(num_classes=365)
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(type='PlacesLT', data_root='data/places365'))
