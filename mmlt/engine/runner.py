"""mmengine's runner, made fast and safe to kill."""

import time
from typing import Any

import torch
from mmengine.dataset import InfiniteSampler
from mmengine.device import get_device
from mmengine.dist import is_distributed, master_only
from mmengine.hooks import RuntimeInfoHook
from mmengine.model import MMDistributedDataParallel, convert_sync_batchnorm, is_model_wrapper
from mmengine.optim import AmpOptimWrapper, OptimWrapper, OptimWrapperDict
from mmengine.registry import OPTIM_WRAPPERS, RUNNERS
from mmengine.runner import EpochBasedTrainLoop
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils.data import BatchSampler, IterableDataset

from ..datasets.configs import class_of
from ..datasets.fast.handover import Handover
from ..datasets.fast.reader import BatchReader, Memory, batch_reader
from ..datasets.fast.shared_images import SharedImages
from ..datasets.loader import EpochLoader
from ..errors import UsageError
from ..host.loops import is_only_evaluating
from ..host.rendezvous import prepare_slurm_step, start_gloo
from ..host.sync_batch_norm import sync_on_cpu
from .finetune_settings import settled
from .hooks.cost import CostHook
from .hooks.loss_log import LossLogHook
from .hooks.repeatable import RepeatableHook
from .parts import accumulated_batches, bare_model, hooks_of, modules_of
from .preemption import Preemption, was_requeued
from .recording_runner import RecordingRunner, replaced
from .schedule import StretchedLR
from .speed import Speed

_SMALL_IMAGES_BYTES = 1 << 30


@RUNNERS.register_module()
class LongTailRunner(RecordingRunner):
    """Chosen by ``runner_type = 'LongTailRunner'``, and tuned by ``speed = dict(...)``.

    The loops and hooks are the host's. ``docs/performance.md`` and ``docs/clusters.md`` say what it adds.
    """

    _builds_train_loop = False

    @classmethod
    def from_cfg(cls, cfg: Any) -> Any:
        return super().from_cfg(settled(cfg, cfg.get('load_from')))

    def setup_env(self, env_cfg: dict) -> None:
        self._started = time.monotonic()
        self.speed = Speed.from_config(self.cfg.get('speed', {}))
        self._preemption = Preemption()
        if self.launcher == 'slurm':
            prepare_slurm_step()
        if self.distributed and not is_distributed() and get_device() == 'cpu':
            start_gloo(self.launcher, env_cfg.get('dist_cfg', {}))
        super().setup_env(env_cfg)
        self.shared_images = SharedImages.of_this_node(self.speed.cache_bytes)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        device = get_device()
        if is_model_wrapper(model):
            return super().wrap_model(model_wrapper_cfg, model)
        self.speed.apply(model, device)
        self.logger.info(f'The backbone runs in {self.speed.dtype(device)} on {device}')
        if not (self.distributed and device == 'cpu'):
            return super().wrap_model(model_wrapper_cfg, model)
        if self.cfg.get('sync_bn') is not None:
            model = convert_sync_batchnorm(model)
        sync_on_cpu(model)
        unused = self.cfg.get('find_unused_parameters', False)
        settings = dict(model_wrapper_cfg or dict(broadcast_buffers=False, find_unused_parameters=unused))
        settings.pop('type', None)
        return MMDistributedDataParallel(module=model, **settings)  # the host would pass a GPU's device_ids

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        if isinstance(optim_wrapper, dict):
            device, kind = get_device(), class_of(optim_wrapper, OPTIM_WRAPPERS) or OptimWrapper
            if kind is OptimWrapper and self.speed.dtype(device) == torch.float16:
                optim_wrapper = {**optim_wrapper, 'type': AmpOptimWrapper}  # for its loss scaling
            elif kind is AmpOptimWrapper and device == 'cpu':
                self.logger.info('--amp needs a GPU. On a CPU, speed.precision decides.')
                amp_only = ('type', 'loss_scale', 'dtype')
                optim_wrapper = {key: value for key, value in optim_wrapper.items() if key not in amp_only}
        built = super().build_optim_wrapper(optim_wrapper)
        wrappers = built.values() if isinstance(built, OptimWrapperDict) else [built]
        if self.speed.dtype(get_device()) == torch.float16 and not all(hasattr(one, 'loss_scaler') for one in wrappers):
            raise UsageError(
                f'The backbone would run in fp16, and {type(built).__name__} does not scale the loss. '
                "Use AmpOptimWrapper, or set speed.precision='fp32'."
            )
        return built

    def scale_lr(self, optim_wrapper: Any, auto_scale_lr: dict | None = None) -> None:
        if auto_scale_lr and auto_scale_lr.get('count_accumulated') and 'base_batch_size' in auto_scale_lr:
            batches = accumulated_batches(self)
            auto_scale_lr = {**auto_scale_lr, 'base_batch_size': auto_scale_lr['base_batch_size'] / batches}
        super().scale_lr(optim_wrapper, auto_scale_lr)

    def build_train_loop(self, loop: Any) -> Any:
        self._builds_train_loop = True
        try:
            return super().build_train_loop(loop)
        finally:
            self._builds_train_loop = False

    def build_dataloader(self, dataloader: Any, seed: int | None = None, diff_rank_seed: bool = False) -> Any:
        if not isinstance(dataloader, dict):
            return dataloader
        if not dataloader.get('num_workers'):
            dataloader = {**dataloader, 'num_workers': 0, 'persistent_workers': False}
        stock = super().build_dataloader(dataloader, seed, diff_rank_seed)
        if stock.batch_sampler is None or isinstance(stock.dataset, IterableDataset):
            return stock
        if not len(stock):
            raise UsageError('The data does not fill one batch. Lower batch_size, or turn drop_last off.')
        if self._builds_train_loop and modules_of(self, _BatchNorm) and _ends_on_one_image(stock.batch_sampler):
            stock.batch_sampler.drop_last = True
            self.logger.info('Each epoch leaves out its last image, as BatchNorm cannot train on a batch of one')
        collate = dataloader.get('collate_fn', {'type': 'default_collate'})
        batched = self.speed.batched_input and collate == {'type': 'default_collate'}
        evaluating = not getattr(stock.sampler, 'shuffle', True)
        own_bytes = _SMALL_IMAGES_BYTES if self.speed.cache_bytes is None else self.speed.cache_bytes
        # A test reads each image once.
        shared = self.shared_images if self._builds_train_loop or not is_only_evaluating(self) else None
        trays = (stock.num_workers, stock.prefetch_factor or 0, stock.pin_memory and torch.cuda.is_available())
        logger = self.logger

        def make_reader() -> BatchReader | None:
            memory = Memory(own_bytes, shared, Handover(*trays))
            reader = batch_reader(stock.dataset, memory, with_paths=evaluating) if batched else None
            if reader is None:
                logger.info(f'{type(stock.dataset).__name__} is read image by image, through its own pipeline')
            return reader

        return EpochLoader(stock, seed or 0, make_reader)

    def register_default_hooks(self, hooks: dict | None = None) -> None:
        hooks = replaced(hooks, 'runtime_info', RuntimeInfoHook, LossLogHook)
        super().register_default_hooks({**hooks, 'repeatable': RepeatableHook(), 'cost': CostHook(self._started)})

    def train(self) -> nn.Module:
        if was_requeued():
            self.resume_newest = True
        with self._preemption.watching():
            return super().train()

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        kwargs.setdefault('map_location', 'cpu')  # older checkpoints hold float64, which MPS cannot take
        super().resume(filename, *args, **kwargs)
        if isinstance(self.train_loop, EpochBasedTrainLoop):
            # On another number of ranks an epoch has another number of steps.
            self.train_loop._iter = self.epoch * len(self.train_dataloader)
        for scheduler in self.param_schedulers or ():
            if isinstance(scheduler, StretchedLR):
                scheduler.seek(self.epoch if scheduler.by_epoch else self.iter)

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        for hook in hooks_of(self, LossLogHook):
            hook.flush(self)
        model = bare_model(self)
        broken = [name for name, value in model.named_parameters() if not value.isfinite().all()]
        broken += [name for name, value in model.named_buffers() if value.isnan().any()]
        if broken:
            raise UsageError(f'{broken[0]} is not finite, so {filename} was not saved. Lower the learning rate.')
        with self._preemption.held_back():
            super().save_checkpoint(out_dir, filename, *args, **kwargs)


def _ends_on_one_image(batches: Any) -> bool:
    if type(batches) is not BatchSampler or isinstance(batches.sampler, InfiniteSampler):
        return False
    whole, rest = divmod(len(batches.sampler), batches.batch_size)  # type: ignore[arg-type]
    return whole > 0 and rest == 1 and not batches.drop_last
