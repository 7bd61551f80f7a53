_base_ = 'ce_r8_mnist-lt.py'

model = dict(head=dict(type='TDEHead'))
