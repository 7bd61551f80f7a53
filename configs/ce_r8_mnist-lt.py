_base_ = ['_base_/models/r32.py', '_base_/data/mnist-lt.py', '_base_/schedules/demo.py', '_base_/runtime.py']

model = dict(backbone=dict(blocks_per_stage=1))
