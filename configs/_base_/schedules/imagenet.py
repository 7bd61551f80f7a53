# The TDE authors' schedule.
train_cfg = dict(by_epoch=True, max_epochs=90, val_interval=5)
optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.2, momentum=0.9, weight_decay=5e-4))
param_scheduler = dict(type='StretchedLR', by_epoch=False, cosine=True)
auto_scale_lr = dict(enable=True, base_batch_size=512, count_accumulated=True)
