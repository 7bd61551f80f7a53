"""Others' top-1 at imbalance ratio 100, with ResNet-32. docs/results.md names the sources."""

AUTHORS_ALPHA = {'tde_r32_cifar10-lt': 1.0, 'tde_r32_cifar100-lt': 1.5}

#: By config and rule for α.
TOP1 = {
    ('ce_r32_cifar10-lt', ''): '71.95',
    ('ce_r32_cifar100-lt', ''): '37.73',
    ('tde_r32_cifar10-lt', 'none'): '71.7',
    ('tde_r32_cifar10-lt', 'authors'): '80.6',
    ('tde_r32_cifar100-lt', 'none'): '40.5',
    ('tde_r32_cifar100-lt', 'authors'): '44.1',
    ('open-sampling_r32_cifar10-lt', ''): '78.59',
    ('balanced-softmax_r32_cifar10-lt', ''): '77.54',
    ('ldam-drw_r32_cifar10-lt', ''): '77.73',
    ('mislas_r32_cifar10-lt', ''): '82.5',
    ('proco_r32_cifar10-lt', ''): '85.63',
    ('proco_r32_cifar100-lt', ''): '54.15',
    ('mdcs_r32_cifar100-lt', ''): '56.1',
}
