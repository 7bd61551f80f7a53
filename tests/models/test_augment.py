import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps
from support import samples

from mmlt.errors import UsageError
from mmlt.models import AugmentingPreprocessor
from mmlt.models.augment import operations as ops


def pixels(*shape, low=0, high=256):
    return torch.randint(low, high, shape, dtype=torch.uint8)


def amount(value):
    return torch.full((1, 1, 1, 1), float(value))


@pytest.mark.parametrize(
    ('name', 'value', 'pillow', 'tolerance'),
    [
        ('brightness', 0.5, lambda image: ImageEnhance.Brightness(image).enhance(1.45), 1),
        ('contrast', -0.5, lambda image: ImageEnhance.Contrast(image).enhance(0.55), 1.5),
        ('auto_contrast', 0, ImageOps.autocontrast, 1.01),
        ('equalise', 0, ImageOps.equalize, 4),  # Pillow counts the darker pixels only
        ('posterise', -0.5, lambda image: ImageOps.posterize(image, 5), 0),
        ('solarise', 0.5, lambda image: ImageOps.solarize(image, 128), 0),
    ],
)
def test_colour_operations_match_pillow(name, value, pillow, tolerance):
    image = pixels(128, 128, low=40, high=200)
    expected = torch.tensor(np.array(pillow(Image.fromarray(image.numpy())))).float()
    found = ops.COLOUR[name](image[None, None].float(), amount(value))[0, 0]
    torch.testing.assert_close(found, expected, rtol=0, atol=tolerance)


def test_saturation_and_sharpness_by_hand():
    colour = torch.tensor([100.0, 50, 0]).view(1, 3, 1, 1)
    assert ops.saturation(colour, amount(-1)).flatten().tolist() == pytest.approx([55, 50, 45])
    dot = torch.zeros(1, 1, 3, 3).index_put_(tuple(torch.tensor([[0], [0], [1], [1]])), torch.tensor(90.0))
    assert ops.sharpness(dot, amount(1))[0, 0, 1, 1] == pytest.approx(10 + 1.9 * 80)


def warped(images, **amounts):
    return ops.warp(images, torch.tensor([[float(amounts.get(name, 0)) for name in ops.GEOMETRY]]))


def test_a_third_of_a_turn_of_hue_takes_each_primary_to_the_next():
    primaries = 200 * torch.eye(3)[:, :, None, None]
    torch.testing.assert_close(ops.hue(primaries, torch.tensor(4 / 3)), primaries.roll(1, dims=1), atol=1e-3, rtol=0)


def test_a_view_crops_and_mirrors_each_image_by_itself():
    ramp = torch.arange(64, dtype=torch.uint8).expand(2000, 1, 64, 64)
    out = AugmentingPreprocessor(per_image=0, least_area=0.25, flip=0.3).augment(ramp)
    spans = (out[:, 0, 0, -1] - out[:, 0, 0, 0]) / 63
    assert (spans < 0).float().mean().item() == pytest.approx(0.3, abs=0.03)
    assert (spans.square().min().item(), spans.square().mean().item()) == pytest.approx((0.25, 0.625), abs=0.02)


def test_warps_move_pixels_where_they_should():
    images = pixels(1, 3, 6, 6).float()
    torch.testing.assert_close(warped(images), images, atol=1e-3, rtol=0)
    torch.testing.assert_close(warped(images, rotate=2), images.rot90(1, (2, 3)), atol=1e-3, rtol=0)
    shifted = torch.cat([images[..., 2:], torch.full((1, 3, 6, 2), ops.GREY)], dim=3)
    torch.testing.assert_close(warped(images, shift_x=1), shifted, atol=1e-3, rtol=0)
    wide = pixels(1, 1, 5, 9).float()  # a shear of ½ moves the top row, two above the centre, by one pixel
    torch.testing.assert_close(warped(wide, shear_x=1)[..., 0, 1:], wide[..., 0, :-1], atol=1e-3, rtol=0)
    torch.testing.assert_close(warped(wide, zoom=-2)[0, 0, 1:4, 2:7], wide[0, 0, ::2, ::2], atol=1e-3, rtol=0)


def test_cutout_greys_one_box():
    cut = ops.cut_out(torch.zeros(2, 1, 8, 8), torch.tensor([[0.5, 0.25], [0.0, 1.0]]), side=0.5) == ops.GREY
    assert cut.sum(dim=(1, 2, 3)).tolist() == [16, 4] and cut[0, 0, 2:6, :4].all() and cut[1, 0, :2, 6:].all()


@given(st.sampled_from([1, 3]), st.integers(1, 9), st.integers(1, 9), st.sampled_from([(0, 256), (7, 8), (255, 256)]))
def test_any_image_stays_an_image(channels, height, width, values):
    images = pixels(4, channels, height, width, low=values[0], high=values[1])
    before = images.clone()
    out = AugmentingPreprocessor(per_image=10, cutout=0.3).augment(images)
    assert out.shape == images.shape and -0.01 <= out.min() <= out.max() <= 255.01
    assert torch.equal(images, before)


def test_each_image_draws_for_itself():
    out = AugmentingPreprocessor(operations=['brightness'], per_image=0.25).augment(
        pixels(4000, 1, 1, 1, low=100, high=101)
    )
    changed = out[out != 100]
    assert len(changed) == pytest.approx(1000, abs=90)
    assert (changed.min(), changed.mean(), changed.max()) == pytest.approx((10, 100, 190), abs=5)


def test_only_training_batches_are_augmented():
    preprocessor, images = AugmentingPreprocessor(per_image=8, mean=[100] * 3, std=[50] * 3), pixels(4, 3, 8, 8)
    plain, batch = (images.float() - 100) / 50, dict(inputs=images, data_samples=samples([0, 1, 2, 3]))
    torch.testing.assert_close(preprocessor(batch, training=False)['inputs'], plain)
    augmented = preprocessor(batch, training=True)
    assert not torch.allclose(augmented['inputs'], plain, atol=0.1)
    assert [int(sample.gt_label) for sample in augmented['data_samples']] == [0, 1, 2, 3]
    assert not preprocessor.state_dict()


def test_mistakes_are_named():
    with pytest.raises(UsageError, match="no operation 'equalize'"):
        AugmentingPreprocessor(operations=['equalize'])
    with pytest.raises(UsageError, match='cutout, least_area, flip and grey from 0 to 1'):
        AugmentingPreprocessor(cutout=16)
    with pytest.raises(UsageError, match='8-bit images'):
        AugmentingPreprocessor()(dict(inputs=torch.rand(2, 3, 8, 8)), training=True)
