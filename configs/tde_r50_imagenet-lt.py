_base_ = 'ce_r50_imagenet-lt.py'

# At this momentum the mean covers about 200 batches, as the authors' does by the end.
model = dict(head=dict(type='TDEHead', momentum=0.995))
