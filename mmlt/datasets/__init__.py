from .benchmarks import ImageNetLT, INaturalist2018, PlacesLT
from .cifar import CIFAR10BGR, CIFAR100BGR
from .demo import MNIST5k, PhotoPatches, PrintedLetters
from .load_image import LoadImage
from .long_tail import LongTailDataset
from .open_sampling import OpenSamplingDataset
from .sampler import RebalancingSampler
from .user_images import UserImages

__all__ = [
    'CIFAR10BGR',
    'CIFAR100BGR',
    'INaturalist2018',
    'ImageNetLT',
    'LoadImage',
    'LongTailDataset',
    'MNIST5k',
    'OpenSamplingDataset',
    'PhotoPatches',
    'PlacesLT',
    'PrintedLetters',
    'RebalancingSampler',
    'UserImages',
]
