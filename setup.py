from pathlib import Path

from setuptools import find_packages, setup

# All flavours of the mm* packages own the same module names, so none may be a hard dependency.
UPSTREAM = ['mmpretrain==1.2.0', 'mmengine==0.10.7', 'mmcv-lite==2.2.0', 'setuptools<82']
FORK = ['onedl-mmpretrain==1.3.6', 'onedl-mmengine==0.10.12', 'onedl-mmcv==2.3.6']
# Upstream's mmengine cannot start a run on Python 3.14, and is the only reason to allow 3.13.
HOST = [
    *(f'{package}; python_version < "3.14"' for package in UPSTREAM),
    *(f'{package}; python_version >= "3.14"' for package in FORK),
]
COMMON = ['torch>=2.6', 'torchvision>=0.21', 'timm>=1.0']

setup(
    name='mmlt',
    version='0.1.0',
    description='Long-tailed recognition for mmpretrain',
    long_description=Path(__file__).with_name('README.md').read_text(encoding='utf-8'),
    long_description_content_type='text/markdown',
    license='Apache-2.0',
    python_requires='>=3.13',
    packages=[*find_packages(include=['mmlt*']), 'mmlt.configs'],
    package_dir={'mmlt.configs': 'configs'},
    package_data={
        'mmlt': ['py.typed', 'analysis/report/*.html', 'analysis/report/*.js'],
        'mmlt.configs': ['_base_/**/*.py'],
    },
    install_requires=['filelock', 'jinja2', 'matplotlib', 'numpy', 'pillow>=10.1', 'rich', 'scikit-learn', 'scipy'],
    extras_require={
        'host': HOST + COMMON,
        'fork': FORK + COMMON,
        'demo': ['mlxtend'],
        'onnx': ['onnx', 'onnxruntime', 'onnxscript'],
        'dev': ['hypothesis', 'mypy', 'psutil', 'pytest', 'pytest-xdist', 'ruff'],
    },
    entry_points={'console_scripts': ['mmlt = mmlt_cli:main']},
)
