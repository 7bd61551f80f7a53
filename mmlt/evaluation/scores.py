"""Accuracy and calibration from plain arrays."""

import numpy as np

from ..prior import shot_groups

CALIBRATION_BINS = 15


def class_accuracy(labels: np.ndarray, predictions: np.ndarray, num_classes: int) -> np.ndarray:
    """Per cent correct for each class; NaN for a class with no test image."""
    total = np.bincount(labels, minlength=num_classes)
    correct = np.bincount(labels, weights=labels == predictions, minlength=num_classes)
    return 100 * correct / np.where(total > 0, total, np.nan)


def calibration(correct: np.ndarray, confidence: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Share of the images, mean confidence and accuracy, for each confidence bin that has any."""
    bins = np.clip(np.ceil(confidence * CALIBRATION_BINS).astype(int) - 1, 0, CALIBRATION_BINS - 1)
    size = np.bincount(bins)
    used = size > 0
    mean_confidence, accuracy = (np.bincount(bins, value)[used] / size[used] for value in (confidence, correct))
    return size[used] / len(bins), mean_confidence, accuracy


def long_tail_scores(
    labels: np.ndarray, predictions: np.ndarray, confidence: np.ndarray, counts: np.ndarray | None
) -> dict[str, float]:
    """The figures of ``LongTailMetric``, in per cent."""
    correct = labels == predictions
    by_class = class_accuracy(labels, predictions, 0 if counts is None else len(counts))
    tested = ~np.isnan(by_class)
    scores = {'top1': 100 * correct.mean(), 'balanced': by_class[tested].mean()}
    if counts is not None:
        for name, group in shot_groups(counts).items():
            if (group & tested).any():
                scores[name] = by_class[group & tested].mean()
    share, mean_confidence, accuracy = calibration(correct, confidence)
    scores['ece'] = 100 * share @ np.abs(mean_confidence - accuracy)
    return {name: float(value) for name, value in scores.items()}
