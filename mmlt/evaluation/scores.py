"""Accuracy and calibration from plain arrays."""

from typing import NamedTuple

import numpy as np

from ..prior import shot_groups

CALIBRATION_BINS = 15
_Z = 1.96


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


class Estimate(NamedTuple):
    """A mean of class accuracies in per cent, with its 95% interval and the number of images behind it."""

    value: float
    low: float
    high: float
    images: int

    def __str__(self) -> str:
        return f'{self.value:.1f} ({self.low:.1f} to {self.high:.1f}; {self.images:,} images)'


def _estimate(by_class: np.ndarray, sizes: np.ndarray) -> Estimate:
    """Wilson's interval, for as many images as would give a plain accuracy the same spread."""
    share, images = by_class.mean() / 100, len(sizes) ** 2 / (1 / sizes).sum()
    pull = _Z**2 / images
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimate(float(by_class.mean()), 100 * max(centre - half, 0), 100 * (centre + half), int(sizes.sum()))


def class_means(labels: np.ndarray, predictions: np.ndarray, counts: np.ndarray | None) -> dict[str, Estimate]:
    """The balanced accuracy, and that of each shot group that has an image."""
    by_class = class_accuracy(labels, predictions, 0 if counts is None else len(counts))
    sizes = np.bincount(labels, minlength=len(by_class))
    groups = {'balanced': np.ones(len(sizes), bool), **({} if counts is None else shot_groups(counts))}
    tested = {name: group & (sizes > 0) for name, group in groups.items()}
    return {name: _estimate(by_class[group], sizes[group]) for name, group in tested.items() if group.any()}


def describe_means(means: dict[str, Estimate]) -> str:
    return ', '.join(f'{name} {estimate}' for name, estimate in means.items())


def long_tail_scores(
    labels: np.ndarray, predictions: np.ndarray, confidence: np.ndarray, counts: np.ndarray | None
) -> dict[str, float]:
    """The figures of ``LongTailMetric``, in per cent."""
    correct = labels == predictions
    means = {name: estimate.value for name, estimate in class_means(labels, predictions, counts).items()}
    share, mean_confidence, accuracy = calibration(correct, confidence)
    scores = {'top1': 100 * correct.mean(), **means, 'ece': 100 * share @ np.abs(mean_confidence - accuracy)}
    return {name: float(value) for name, value in scores.items()}
