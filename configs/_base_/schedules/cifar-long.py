# For strong augmentation. The config names the optimizer.
train_cfg = dict(by_epoch=True, max_epochs=400, val_interval=50)
param_scheduler = dict(type='StretchedLR', by_epoch=False, warmup=0.05, cosine=True)
auto_scale_lr = dict(enable=True, base_batch_size=256, count_accumulated=True)
