_base_ = 'tde_r8_mnist-lt.py'
