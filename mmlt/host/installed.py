"""mmpretrain declares neither mmengine, mmcv nor torch, so any of them may be missing.

Can go when the host can be a plain dependency, that is, when its flavours stop sharing module names.
"""

from importlib.util import find_spec


def require_host() -> None:
    missing = [name for name in ('mmpretrain', 'mmengine', 'mmcv', 'torch') if find_spec(name) is None]
    if missing:
        raise ImportError(
            f'mmlt needs mmpretrain and its stack, but found no {", ".join(missing)}. Run '
            '`pip install ".[host]"` in a checkout of mmlt, or `pip install torch torchvision timm '
            'mmpretrain==1.2.0 mmengine==0.10.7 mmcv-lite==2.2.0 "setuptools<82"`.'
        )
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        raise ImportError(
            f'OpenCV does not load ({error}). On a server, run `apt-get install libgl1 libglib2.0-0`, '
            'or `pip install --force-reinstall --no-deps opencv-python-headless`.'
        ) from error
