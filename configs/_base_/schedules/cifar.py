# The Open-Sampling authors' schedule: of 200 epochs, 5 of warm-up, and × 0.01 at 160 and 180.
train_cfg = dict(by_epoch=True, max_epochs=200, val_interval=10)
optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.1, momentum=0.9, weight_decay=2e-4))
param_scheduler = dict(
    type='StretchedLR', by_epoch=False, warmup=0.025, warmup_from=0.2, milestones=[0.8, 0.9], gamma=0.01
)
auto_scale_lr = dict(enable=True, base_batch_size=128, count_accumulated=True)
