_base_ = 'open-sampling_r32_cifar10-lt.py'

# The two corrections add up, so η is small. It is not tuned.
model = dict(head=dict(loss=dict(eta=0.1, loss=dict(type='LogitAdjustedLoss'))))
