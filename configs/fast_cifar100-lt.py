# The recipe of fast_cifar10-lt, untuned, for longer and with one test view.
_base_ = 'fast_cifar10-lt.py'

model = dict(backbone=dict(average_views=False), head=dict(num_classes=100))
data_preprocessor = dict(num_classes=100)
train_dataloader = dict(dataset=dict(dataset=dict(type='CIFAR100BGR', data_root='data/cifar100')))
val_dataloader = dict(dataset=dict(type='CIFAR100BGR', data_root='data/cifar100'))
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=95, val_interval=95)
