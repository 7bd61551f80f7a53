"""The first step of the shipped pipelines."""

from mmcv.transforms import BaseTransform, LoadImageFromFile
from mmpretrain.registry import TRANSFORMS

from .files.images import read_image


@TRANSFORMS.register_module()
class LoadImage(BaseTransform):
    """Decode ``img_path`` to BGR, with an error that names a bad file. An image in memory passes through."""

    def __init__(self, grey: bool = False) -> None:
        self.grey = grey

    def transform(self, results: dict) -> dict:
        if 'img' not in results:
            results['img'] = read_image(results['img_path'], self.grey, results.get('listed_at', ''))
        results['img_shape'] = results['ori_shape'] = results['img'].shape[:2]
        return results


LOADERS = (LoadImage, LoadImageFromFile)
