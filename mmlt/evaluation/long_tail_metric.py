"""The metric of all shipped configs."""

from collections.abc import Sequence

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from mmpretrain.registry import METRICS

from ..errors import UsageError
from ..prior import Counts
from ..protocols import PriorUser
from .scores import class_means, describe_means, long_tail_scores


@METRICS.register_module()
class LongTailMetric(PriorUser, BaseMetric):
    """Reports ``lt/top1``, ``lt/balanced``, ``lt/many``, ``lt/medium``, ``lt/few`` and ``lt/ece``, in per cent.

    ``balanced`` and the shot groups are means over classes. A group that is empty, or unknown for want of
    class counts, is left out.
    """

    default_prefix = 'lt'
    _description = ''

    def __init__(
        self, class_counts: Counts | None = None, collect_device: str = 'cpu', prefix: str | None = None
    ) -> None:
        super().__init__(collect_device=collect_device, prefix=prefix)
        self.use_own_counts(class_counts)

    def process(self, data_batch: object, data_samples: Sequence[dict]) -> None:
        scores = torch.stack([sample['pred_score'] for sample in data_samples]).float()
        labels = torch.cat([sample['gt_label'] for sample in data_samples]).tolist()
        num_classes = scores.shape[1]
        if self.prior is not None:
            self.require_prior(num_classes)
        if not 0 <= min(labels) <= max(labels) < num_classes:
            raise UsageError(
                f'The test data has labels from {min(labels)} to {max(labels)}, but the head has '
                f'{num_classes} classes. Check num_classes and the labels.'
            )
        confidence, predictions = scores.max(dim=1)
        # One entry an image, or the host cannot drop the sampler's padding across ranks.
        self.results.extend(zip(labels, predictions.tolist(), confidence.tolist()))

    def compute_metrics(self, results: list[tuple[int, int, float]]) -> dict[str, float]:
        labels, predictions, confidence = map(np.array, zip(*results))
        if np.isnan(confidence).any():
            raise UsageError('The model predicts NaN. Test an earlier checkpoint, or train with a lower lr.')
        counts = self.prior.counts if self.prior else None
        self._description = f'With 95% intervals: {describe_means(class_means(labels, predictions, counts))}'
        return long_tail_scores(labels, predictions, confidence, counts)

    def describe(self) -> str:
        return self._description
