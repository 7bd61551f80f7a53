"""The record of a checkpoint of format 1, or of plain mmpretrain, which lacks some of its facts."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mmengine.dataset import ClassBalancedDataset
from mmpretrain.registry import DATA_SAMPLERS

from ..datasets.configs import class_of, is_kind, layers
from ..engine.hooks.prior import as_sampled, hand_out, prior_of
from ..engine.recipe import stored_settings
from ..prior import Prior
from ..protocols import SetsClassShares
from ..record import FORMAT_VERSION, RunRecord
from .model import Model


def progress_of(checkpoint: dict) -> float | None:
    """The fraction of its schedule that a checkpoint of any format has done, where that is known."""
    if (progress := RunRecord.of(checkpoint).progress) is not None:
        return progress
    done, planned = _position(checkpoint)
    return done / planned if planned else None


def _position(checkpoint: dict) -> tuple[int, int]:
    """The epochs or iterations that are done, and those planned, or 0 for both."""
    schedule = stored_settings(checkpoint).get('train_cfg') or {}
    unit = 'epoch' if 'max_epochs' in schedule else 'iter'
    planned = schedule.get(f'max_{unit}s')
    return (checkpoint['meta'].get(unit, planned), planned) if isinstance(planned, int) else (0, 0)


def completed_record(model: Model, training_set: Callable[[], Any]) -> RunRecord:
    """Go through what training did at its last step. The training set is opened only where nothing else tells."""
    record = model.record
    was_rebalanced = record.version == 1 and 'prior_left' in model.checkpoint['meta']['mmlt']
    if (record.version == FORMAT_VERSION and record.class_counts is not None) or was_rebalanced:
        return record
    loader = model.cfg.get('train_dataloader') or {}
    resamples = hasattr(class_of(loader.get('sampler', {}), DATA_SAMPLERS), 'class_shares')
    repeats = any(is_kind(part, ClassBalancedDataset) for part in layers(loader.get('dataset', {})))
    sampler = None
    if record.class_counts is None or resamples or repeats:
        prior = prior_of(training_set(), len(model.classes)).with_counts(record.class_counts)
        sampler = DATA_SAMPLERS.build({**loader['sampler'], 'dataset': training_set()}) if resamples else None
    else:
        prior = Prior.from_counts(record.class_counts)
    done, planned = _position(model.checkpoint)
    done, planned = (done, planned) if planned else (10**6, 10**6)
    if isinstance(sampler, SetsClassShares):
        sampler.total_epochs = planned
    prior = as_sampled(prior, sampler, done - 1, (done - 1) / planned)
    left = hand_out(copy.deepcopy(model.network.head), prior)  # the stored head stays as it is
    return replace(record, class_counts=prior.counts, sampled=prior.sampled, prior_left=left)
