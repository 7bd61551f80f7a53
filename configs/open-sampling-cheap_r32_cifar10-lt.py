# Never trained. It puts 36% of the base config's images through the network.
_base_ = 'open-sampling_r32_cifar10-lt.py'

model = dict(head=dict(loss=dict(eta=0.5, expected=True)))
# 128 closed images a step, and 256 open ones in the last 40% of the run
train_dataloader = dict(batch_size=384, dataset=dict(ratio=2, start=0.6))
auto_scale_lr = dict(base_batch_size=384)
