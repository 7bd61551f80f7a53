custom_imports = dict(imports=['mmlt'])
default_scope = 'mmpretrain'
runner_type = 'LongTailRunner'
custom_hooks = [dict(type='LongTailHook')]
default_hooks = dict(
    logger=dict(type='LoggerHook', interval=50),
    param_scheduler=dict(type='ParamSchedulerHook'),
    checkpoint=dict(type='CheckpointHook', interval=1, max_keep_ckpts=2),
    visualization=dict(type='VisualizationHook', enable=False),
)
env_cfg = dict(
    cudnn_benchmark=True,
    mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0),
    dist_cfg=dict(backend='nccl'),
)
visualizer = dict(type='UniversalVisualizer', vis_backends=[dict(type='LocalVisBackend')])
randomness = dict(seed=0)
speed = dict(precision='auto')
log_level = 'INFO'
load_from = None
resume = False

val_cfg = dict()
test_cfg = dict()
val_evaluator = dict(type='LongTailMetric')
test_evaluator = dict(type='LongTailMetric')
