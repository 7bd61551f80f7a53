_base_ = 'logit-adjustment_r50_imagenet-lt.py'

# Never trained. The schedule is TDE's, and the views are cut from the pipeline's one crop.
model = dict(type='MultiViewClassifier', terms=dict(proco=dict(type='ProCoLoss', hidden=2048)))
contrast_view = dict(
    least_area=0.5,
    flip=0.5,
    operations=['brightness', 'contrast', 'saturation', 'hue'],
    per_image=3.2,
    strength=0.45,
    grey=0.2,
)
data_preprocessor = dict(type='AugmentingPreprocessor', views=[dict(), contrast_view, contrast_view])
