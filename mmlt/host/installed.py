"""mmpretrain declares neither mmengine, mmcv nor torch, so any of them may be missing, or too old for this Python.

Can go when the host can be a plain dependency, that is, when its flavours stop sharing module names.
"""

import pkgutil
from importlib.util import find_spec


def require_host() -> None:
    missing = [name for name in ('mmpretrain', 'mmengine', 'mmcv', 'torch') if find_spec(name) is None]
    if missing:
        raise ImportError(
            f'mmlt needs mmpretrain and its stack, but found no {", ".join(missing)}. '
            'Run `pip install ".[host]"` in a checkout of mmlt.'
        )
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        raise ImportError(
            f'OpenCV does not load ({error}). On a server, run `apt-get install libgl1 libglib2.0-0`, '
            'or `pip install --force-reinstall --no-deps opencv-python-headless`.'
        ) from error
    from mmengine.utils.dl_utils import mmcv_full_available

    if 'find_loader' in mmcv_full_available.__code__.co_names and not hasattr(pkgutil, 'find_loader'):
        raise ImportError(
            'This mmengine cannot start a run on Python 3.14 or later, as it calls pkgutil.find_loader. Use '
            'Python 3.13, or run `pip install ".[host]"` in a new environment, which installs the OneDL fork.'
        )
