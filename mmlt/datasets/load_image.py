"""The first step of the shipped pipelines."""

from collections.abc import Sequence
from typing import Any

from mmcv.transforms import BaseTransform, LoadImageFromFile
from mmpretrain.registry import TRANSFORMS

from .files.images import read_image


@TRANSFORMS.register_module()
class LoadImage(BaseTransform):
    """Decode ``img_path`` to BGR, with an error that names a bad file. An image in memory passes through.

    Args:
        min_side: a large JPEG may be decoded at a smaller scale, whose short side is at least this.
    """

    def __init__(self, grey: bool = False, min_side: int | None = None) -> None:
        self.grey, self.min_side = grey, min_side

    def transform(self, results: dict) -> dict:
        if 'img' not in results:
            path, listed_at, decoding = results['img_path'], results.get('listed_at', ''), results.get('decoding', {})
            results['img'] = read_image(path, self.grey, listed_at, decoding, self.min_side)
        results['img_shape'] = results['ori_shape'] = results['img'].shape[:2]
        return results


LOADERS = (LoadImage, LoadImageFromFile)


def with_our_loader(pipeline: Sequence[Any]) -> list[Any]:
    """The host's plain loading step gives way to ours, which follows a run's decoding and names a bad file."""
    return [dict(type='LoadImage') if step == dict(type='LoadImageFromFile') else step for step in pipeline]
