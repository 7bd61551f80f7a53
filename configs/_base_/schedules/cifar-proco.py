# The ProCo authors' schedule: of 400 epochs, 10 of warm-up, and × 0.1 at 360 and 380.
train_cfg = dict(by_epoch=True, max_epochs=400, val_interval=50)
optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.3, momentum=0.9, weight_decay=2e-4))
param_scheduler = dict(type='StretchedLR', by_epoch=False, warmup=0.025, milestones=[0.9, 0.95], gamma=0.1)
auto_scale_lr = dict(enable=True, base_batch_size=256, count_accumulated=True)
