from collections import Counter

import numpy as np
import pytest
import torch
from mmpretrain.registry import TRANSFORMS
from scipy.stats import chi2_contingency
from support import add_open_sampling, build, write_image

from mmlt.datasets.fast.batch_steps import batch_form
from mmlt.datasets.fast.image_steps import FastColorJitter, fast_form
from mmlt.datasets.fast.reader import BatchReader
from mmlt.datasets.files.images import read_image
from mmlt.errors import UsageError


@pytest.mark.parametrize(
    'config',
    [
        dict(type='RandomCrop', crop_size=4, padding=2),
        dict(type='RandomCrop', crop_size=(2, 3)),
        dict(type='RandomFlip', prob=0.3),
    ],
)
def test_each_image_draws_from_the_stock_distribution(config):
    np.random.seed(0)
    stock, image = TRANSFORMS.build(config), np.arange(1, 61, dtype=np.uint8).reshape(4, 5, 3)
    theirs = Counter(stock({'img': image.copy()})['img'].tobytes() for _ in range(3000))
    one_by_one = [fast_form(stock)({'img': image.copy()})['img'] for _ in range(3000)]
    for images in (batch_form(stock)(np.stack([image] * 3000)), one_by_one):
        ours = Counter(row.tobytes() for row in images)
        assert ours.keys() == theirs.keys()
        assert chi2_contingency([[counts[key] for key in ours] for counts in (ours, theirs)]).pvalue > 0.001


def test_settings_without_a_batch_form_keep_the_stock_transform():
    assert batch_form(TRANSFORMS.build(dict(type='RandomCrop', crop_size=4, padding=1, pad_val=9))) is None
    assert batch_form(TRANSFORMS.build(dict(type='RandomFlip', prob=0.5, direction='vertical'))) is None


def test_colour_jitter_matches_stock_draw_for_draw(unpacked):
    stock = TRANSFORMS.build(dict(type='ColorJitter', brightness=0.4, contrast=0.4, saturation=0.4))
    for seed, path in enumerate(sorted(unpacked('imagenet-sample').iterdir())[:20]):
        results = []
        for jitter in (stock, FastColorJitter(stock)):
            np.random.seed(seed)
            results.append(jitter({'img': read_image(str(path))})['img'].astype(int))
        difference = results[0] - results[1]  # Pillow rounds after every step
        assert np.abs(difference).max() <= 3 and np.abs(difference).mean() < 0.6 and abs(difference.mean()) < 0.3


@pytest.mark.parametrize('backend', ['cv2', 'pillow'])
@pytest.mark.parametrize('channels', [(), (3,)])
def test_a_resized_crop_matches_stock_draw_for_draw(backend, channels):
    stock = TRANSFORMS.build(dict(type='RandomResizedCrop', scale=(6, 9), backend=backend))
    for seed in range(30):
        random, results = np.random.default_rng(seed), []
        image = random.integers(256, size=(*random.integers(1, 40, 2), *channels), dtype=np.uint8)
        for crop in (stock, fast_form(stock)):
            np.random.seed(seed)
            results.append(crop({'img': image})['img'])
        assert np.array_equal(*results)


@pytest.mark.parametrize('side', [8, 80])
@pytest.mark.parametrize('crop', ['RandomResizedCrop', 'EfficientNetRandomCrop'])
def test_grey_images_pass_through_pillow(cfg, crop, side):
    steps = [dict(type='Resize', scale=side), dict(type=crop, scale=6, backend='pillow')]
    cfg.train_dataloader.dataset.pipeline[:1] = [dict(type='LoadImageFromFile', color_type='grayscale'), *steps]
    loader = build(cfg).train_dataloader
    assert {batch['inputs'].shape for _ in range(2) for batch in loader} == {(8, 1, 6, 6)}


def test_hue_turns_either_way():
    red = np.full((2, 2, 3), (0, 0, 255), np.uint8)
    for shift, channel in ((1 / 3, 1), (-1 / 3, 0)):
        jitter = FastColorJitter(TRANSFORMS.build(dict(type='ColorJitter', hue=(shift, shift))))
        assert jitter({'img': red})['img'][0, 0].argmax() == channel


def batches(cfg, **speed):
    loader = build(cfg, speed=speed).train_dataloader
    assert isinstance(loader.reader, BatchReader) == speed.get('batched_input', True)
    return [(batch['inputs'].cpu(), [int(sample.gt_label) for sample in batch['data_samples']]) for batch in loader]


@pytest.mark.parametrize('speed', [dict(), dict(cache_mb=0)])
@pytest.mark.parametrize('source', ['none', 'npy', 'resized npy', 'folder'])
def test_batches_equal_those_read_image_by_image(cfg, data, tmp_path, source, speed):
    side = 8 if source == 'npy' else 5
    np.save(tmp_path / 'pool.npy', np.random.default_rng(0).integers(256, size=(9, side, side, 3), dtype=np.uint8))
    if source != 'none':
        add_open_sampling(cfg, data / 'test' if source == 'folder' else tmp_path / 'pool.npy')
    torch.testing.assert_close(batches(cfg, **speed), batches(cfg, batched_input=False), rtol=0, atol=0)


def test_images_of_mixed_sizes(cfg, tmp_path):
    for side in range(8, 16):
        write_image(tmp_path / 'mixed' / 'a' / f'{side}.png', np.full((side, side + 1, 3), side))
    cfg.train_dataloader.dataset.data_root = str(tmp_path / 'mixed')
    with pytest.raises(UsageError, match='Resize'):
        batches(cfg)
    cfg.train_dataloader.dataset.pipeline.insert(1, dict(type='RandomCrop', crop_size=8))
    [(images, _)] = batches(cfg)
    assert images.shape == (8, 3, 8, 8) and sorted(images[:, 0, 0, 0].tolist()) == list(range(8, 16))


def test_stock_transforms_never_write_into_the_cache(cfg):
    erase = dict(type='RandomErasing', erase_prob=1.0, fill_color=(0, 0, 0))
    cfg.train_dataloader.dataset.pipeline.insert(1, erase)
    loader = build(cfg).train_dataloader
    first, again = ([batch['inputs'] for batch in loader] for _ in range(2))
    assert (first[0] == 0).any()
    loader.sampler.set_epoch(1)
    assert not torch.equal(next(iter(loader))['inputs'], first[0])
    loader.sampler.set_epoch(0)
    torch.testing.assert_close([batch['inputs'] for batch in loader], again)


def test_an_unknown_transform_runs_as_it_is(cfg):
    @TRANSFORMS.register_module(force=True)
    class Relabel:
        def __call__(self, results):
            return {**results, 'gt_label': 2}

    cfg.train_dataloader.dataset.pipeline.insert(1, dict(type='Relabel'))
    assert {int(sample.gt_label) for batch in build(cfg).train_dataloader for sample in batch['data_samples']} == {2}
