"""A test pipeline's resizing, in words and in a few lines of Pillow or OpenCV."""

from typing import Any

from mmcv.transforms import CenterCrop, Resize
from mmpretrain.datasets.transforms import EfficientNetCenterCrop, ResizeEdge

from ..errors import UsageError

_OPENCV = {'nearest': 'NEAREST', 'bilinear': 'LINEAR', 'bicubic': 'CUBIC', 'area': 'AREA', 'lanczos': 'LANCZOS4'}
_SERVING = """import json, {imports}
from PIL import Image, ImageOps
session = onnxruntime.InferenceSession({file})
classes = json.loads(session.get_modelmeta().custom_metadata_map['classes'])
image = ImageOps.exif_transpose(Image.open('photo.jpg')).convert('RGB')
{steps}
probabilities = session.run(None, {{'image': numpy.asarray(image)[None]}})[0][0]
print(classes[probabilities.argmax()], probabilities.max())"""


class Resizing:
    """Describes the steps between loading an image and packing it.

    Attributes:
        size: the width and height that the steps end with.
        words: a sentence for each step.
    """

    def __init__(self, steps: list[Any]) -> None:
        self.words: list[str] = []
        self._lines: list[str] = []
        size = None
        for step in steps:
            if type(step) is Resize and step.scale and not step.keep_ratio:
                size = width, height = tuple(step.scale)
                self._scale(step, f'Resize the whole image to {width} x {height} (width x height)', str(size))
            elif type(step) is ResizeEdge and step.edge == 'short':
                size, sides = None, f'[{step.scale} * side // min(image.size) for side in image.size]'
                self._scale(step, f'Resize the short side to {step.scale}, keeping the shape', sides)
            elif type(step) is CenterCrop:
                size = width, height = tuple(step.crop_size)
                self._crop(f'{width} x {height} (width x height)', str(size))
            elif type(step) is EfficientNetCenterCrop:
                size, share = (step.crop_size,) * 2, step.crop_size / (step.crop_size + step.crop_padding)
                self._crop(f'square of {share:.4f} of the short side', f'[int({share} * min(image.size))] * 2')
                self._scale(step, f'Resize it to {step.crop_size} x {step.crop_size}', str(size))
            else:
                raise UsageError(
                    f'An ONNX file cannot describe the step {type(step).__name__} of the test pipeline. Use Resize, '
                    'ResizeEdge and CenterCrop, and leave normalising to data_preprocessor.'
                )
        if size is None:
            raise UsageError("The test pipeline gives no fixed size. Add dict(type='Resize', scale=...) to it.")
        self.size = size

    def _scale(self, step: Any, words: str, size: str) -> None:
        if step.backend == 'pillow':
            self.words.append(f"{words}, with Pillow's {step.interpolation} filter.")
            self._lines.append(f'image = image.resize({size}, Image.{step.interpolation.upper()})')
        else:
            flag = f'INTER_{_OPENCV[step.interpolation]}'
            self.words.append(f"{words}, with OpenCV's {flag}.")
            self._lines.append(
                f'image = Image.fromarray(cv2.resize(numpy.asarray(image), {size}, interpolation=cv2.{flag}))'
            )

    def _crop(self, words: str, size: str) -> None:
        self.words.append(f'Cut out the central {words}.')
        self._lines += [
            f'width, height = {size}',
            'left, top = (image.width - width) // 2, (image.height - height) // 2',
            'image = image.crop((left, top, left + width, top + height))',
        ]

    def serving_lines(self, file: str) -> str:
        steps = '\n'.join(self._lines)
        return _SERVING.format(imports='cv2, ' * ('cv2' in steps) + 'numpy, onnxruntime', file=ascii(file), steps=steps)
