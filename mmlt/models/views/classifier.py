"""A classifier that trains on several views of each image."""

from collections.abc import Sequence
from typing import Any

import torch
from mmpretrain.models import ImageClassifier
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...errors import UsageError
from ..targets import target_of


@MODELS.register_module()
class MultiViewClassifier(ImageClassifier):
    """An ``ImageClassifier`` with more loss terms, which compare the views that ``AugmentingPreprocessor`` makes.

    A term is a module that is built with ``head=``, and called with the head, the features of the ``views`` that it
    names, and the targets. Testing uses none of them.

    Args:
        terms: such as ``dict(proco=dict(type='ProCoLoss'))``. The log has each as ``loss_NAME``.
        head_views: the views that the head's own loss sees.
        **classifier: the arguments of ``ImageClassifier``.
    """

    def __init__(self, terms: dict[str, dict], head_views: Sequence[int] = (0,), **classifier: Any) -> None:
        super().__init__(**classifier)
        self.head_views = tuple(head_views)
        self.terms = nn.ModuleDict({name: MODELS.build({**term, 'head': self.head}) for name, term in terms.items()})

    def loss(self, inputs: Tensor, data_samples: list) -> dict:
        count = len(getattr(self.data_preprocessor, 'views', [None]))
        terms: dict[str, Any] = dict(self.terms)
        used = {*self.head_views, *(view for term in terms.values() for view in term.views)}
        if used != set(range(count)):
            raise UsageError(
                f'The model uses the views {sorted(used)}, and the preprocessor makes {count}. Give '
                "data_preprocessor=dict(type='AugmentingPreprocessor', views=[...]) one entry for each, from 0 on."
            )
        feats, samples = self.extract_feat(inputs), data_samples[: len(inputs) // count]
        losses = self.head.loss(_of_views(feats, self.head_views, count), samples * len(self.head_views))
        if 'loss' in losses:  # the host would log it in place of the total
            losses['loss_head'] = losses.pop('loss')
        for name, term in terms.items():
            losses[f'loss_{name}'] = term(self.head, _of_views(feats, term.views, count), target_of(samples))
        return losses


def _of_views(feats: Any, views: Sequence[int], count: int) -> Any:
    """The rows of these views, one view after another, from whatever a backbone gives."""
    if isinstance(feats, list | tuple):
        return type(feats)(_of_views(part, views, count) for part in feats)
    return feats if feats is None else torch.cat([feats.chunk(count)[view] for view in views])
