"""Write the run's record into every checkpoint."""

import time
import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np
from mmengine.dist import all_gather_object
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...datasets.digests import digests_of
from ...datasets.labels import classes_of
from ...datasets.splits import held_out_of
from ...datasets.wrappers import closed_set, lists_its_images, locate
from ...host.loops import loaded_from
from ...record import RunRecord
from ..parts import the_hook
from ..work_folder import WorkFolder
from .prior import PriorHook


def config_name(runner: Runner) -> str:
    """What the host calls the config in the work folder."""
    return Path(runner.cfg.filename or f'{runner.timestamp}.py').name


class RecordHook(Hook):
    """``record`` is the loaded checkpoint's, and from the start of training this run's."""

    priority = 'HIGHEST'

    def __init__(self) -> None:
        self.record = RunRecord()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self.record = RunRecord.of(checkpoint)

    def before_train(self, runner: Runner) -> None:
        dataset, loaded = closed_set(runner.train_dataloader.dataset), self.record
        prior, carries_on = the_hook(runner, PriorHook).prior, runner.iter > 0
        self.record = RunRecord(
            # A run that began in an earlier format has no id, and goes on without.
            run_id=loaded.run_id if carries_on else uuid.uuid4().hex,
            classes=classes_of(dataset),
            class_counts=prior.counts if prior else None,
            started_from=loaded.started_from if carries_on else loaded_from(runner),
        )
        if lists_its_images(dataset):
            parts = all_gather_object(digests_of(dataset, slice(runner.rank, None, runner.world_size)))
            self.record = replace(
                self.record,
                decoding=getattr(locate(dataset)[0][0], 'decoding', {}),
                # Weights remember their first stage's images too.
                trained=np.unique(np.concatenate([loaded.trained, *parts])),
                held_out=held_out_of(dataset),
            )

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        priors = the_hook(runner, PriorHook)
        record = replace(
            self.record,
            sampled=priors.prior.sampled if priors.prior else None,
            progress=min(checkpoint['meta']['iter'] / runner.max_iters, 1.0),
            prior_left=priors.prior_left,
            saved_at=time.time(),
        )
        record.write(checkpoint)
        WorkFolder(runner.work_dir).mark(self.record.run_id, config_name(runner))
