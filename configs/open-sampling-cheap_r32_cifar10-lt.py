# It puts 31% of the base config's images through the network.
_base_ = 'open-sampling_r32_cifar10-lt.py'

model = dict(head=dict(loss=dict(eta=0.86, expected=True)))
# 128 closed images a step, and 256 open ones in the last 40% of the run
train_dataloader = dict(batch_size=384, dataset=dict(ratio=2, start=0.6))
auto_scale_lr = dict(base_batch_size=384)
# The base's 160 epochs at the full rate, and 10 of its 40 after the drop
train_cfg = dict(max_epochs=170)
param_scheduler = dict(warmup=5 / 170, milestones=[160 / 170])
