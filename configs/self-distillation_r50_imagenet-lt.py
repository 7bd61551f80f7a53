_base_ = 'logit-adjustment_r50_imagenet-lt.py'

# Never trained. The schedule is TDE's, and the weak view is the pipeline's own.
model = dict(type='MultiViewClassifier', terms=dict(distillation=dict(type='SelfDistillationLoss')), head_views=(0, 1))
data_preprocessor = dict(type='AugmentingPreprocessor', views=[dict(per_image=0), dict()])
