# The TDE authors' schedule: of 200 epochs, 5 of warm-up, and × 0.01 at 120 and 160.
train_cfg = dict(by_epoch=True, max_epochs=200, val_interval=10)
optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.2, momentum=0.9, weight_decay=5e-4))
# min_warmup_steps acts only on shortened runs, which cannot recover from an abrupt start.
param_scheduler = dict(
    type='StretchedLR',
    by_epoch=False,
    warmup=0.025,
    warmup_from=1 / 3,
    min_warmup_steps=200,
    milestones=[0.6, 0.8],
    gamma=0.01,
)
auto_scale_lr = dict(enable=True, base_batch_size=256, count_accumulated=True)
