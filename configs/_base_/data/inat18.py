_base_ = 'imagenet-lt.py'

data_preprocessor = dict(num_classes=8142)
train_dataloader = val_dataloader = test_dataloader = dict(
    dataset=dict(type='INaturalist2018', data_root='data/inat2018')
)
