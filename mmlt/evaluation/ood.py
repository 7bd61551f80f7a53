"""Out-of-distribution detection from logits."""

import numpy as np
import torch
from torch import Tensor

SCORE_NAMES = ('msp', 'energy')


def familiarity(logits: Tensor) -> Tensor:
    """For each image, the maximum softmax and the negative energy. Higher means more like the training data."""
    logits = logits.cpu().double()  # in fp32, confident images would all tie at 1
    return torch.stack([logits.softmax(dim=1).amax(dim=1), logits.logsumexp(dim=1)], dim=1)


def detection_scores(inside: np.ndarray, outside: np.ndarray) -> dict[str, float]:
    """AUROC, AUPR and FPR at 95% TPR, in per cent, with the in-distribution images as the positives."""
    from sklearn import metrics  # slow to import, and few runs need it

    is_inside = np.arange(len(inside) + len(outside)) < len(inside)
    results = {}
    for name, score in zip(SCORE_NAMES, np.concatenate([inside, outside]).T):
        fpr, tpr, _ = metrics.roc_curve(is_inside, score, drop_intermediate=False)
        results[f'ood/{name}_auroc'] = metrics.auc(fpr, tpr)
        results[f'ood/{name}_aupr'] = metrics.average_precision_score(is_inside, score)
        results[f'ood/{name}_fpr95'] = fpr[np.searchsorted(tpr, 0.95)]
    return {name: 100 * float(value) for name, value in results.items()}
