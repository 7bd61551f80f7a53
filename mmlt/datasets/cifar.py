"""The official CIFAR sets in BGR order.

The host's give RGB while files and the inferencer give BGR, so no one config could be right for both.
"""

from mmpretrain.datasets import CIFAR10, CIFAR100
from mmpretrain.registry import DATASETS

from ..errors import UsageError


@DATASETS.register_module()
class CIFAR10BGR(CIFAR10):
    channel_order = 'bgr'

    def load_data_list(self) -> list[dict]:
        try:
            records = super().load_data_list()
        except (OSError, RuntimeError) as error:
            raise UsageError(
                f'{self.base_folder} is not in {self.data_root}, and could not be fetched. Download '
                f'{self.url} and unpack it there. For other images, use --data DIR.'
            ) from error
        return [{**record, 'img': record['img'][..., ::-1].copy()} for record in records]


@DATASETS.register_module()
class CIFAR100BGR(CIFAR10BGR, CIFAR100):
    pass
