import unicodedata

import cv2
import numpy as np
import pytest
from made_up import contents, noise, write
from PIL import Image
from support import write_classes, write_image

from mmlt.datasets import LoadImage, UserImages
from mmlt.datasets.files import decoding, tables
from mmlt.datasets.files.images import read_image
from mmlt.errors import UsageError

PIXEL = np.zeros((2, 2, 3))


def test_labels_mean_the_same_where_a_split_lacks_a_class(tmp_path):
    write_classes(tmp_path / 'train', dict(blue=1, green=1, red=1))
    write_classes(tmp_path / 'test', dict(red=1))
    assert UserImages(tmp_path, 'val').get_gt_labels().tolist() == [2]


def test_folders_as_people_have_them(tmp_path):
    root = tmp_path / 'data'
    write_image(root / 'train' / '猫 と 犬' / 'my cat.JPG', PIXEL)
    write_image(tmp_path / 'elsewhere' / 'a.png', PIXEL)
    (root / 'train' / 'café').symlink_to(tmp_path / 'elsewhere')
    write_image(root / 'Test' / unicodedata.normalize('NFD', 'café') / 'b.png', PIXEL)
    for junk in ('.DS_Store', '猫 と 犬/._my cat.JPG', '.ipynb_checkpoints/x.png', '__MACOSX/x.png', 'café/Thumbs.db'):
        (root / 'train' / junk).parent.mkdir(exist_ok=True)
        (root / 'train' / junk).write_text('junk')
    assert contents(UserImages(root)) == {'train/café/a.png': 'café', 'train/猫 と 犬/my cat.JPG': '猫 と 犬'}
    assert UserImages(root).CLASSES == ('café', '猫 と 犬')


@pytest.mark.parametrize(
    'text',
    [
        'image,class\nin/a b.png,cat\nin/c.png,dog\n',
        '\ufeffImage;Class\r\n\r\nin\\a b.png;cat\r\n;\r\nin\\c.png;dog\r\n',
        'label\tfile name\ncat\tin/a b.png\ndog\tin/c.png',
        'in/a b.png,cat\n"in/c.png", dog \n',
        'id,path,species,note\n1,in/a b.png,cat,\n2,in/c.png,dog,"x, y"\n',
        'sep=|\nimage|class|note\nin/a b.png|cat|"two\nlines"\nin/c.png|dog|',
        'Bild;class\nin/a b.png;cat\nin/c.png;dog\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    write(tmp_path, 'in/a b.png', 'in/c.png', 'test/cat/1.png', files={'train.csv': text})
    assert contents(UserImages(tmp_path)) == {'in/a b.png': 'cat', 'in/c.png': 'dog'}


def test_lists_with_names_and_paths_from_the_splits_folder(tmp_path):
    lists = {'train.txt': '\ufeffx\\a b.png\t2\r\n\r\nc.png 0', 'val.txt': 'c.png 0'}
    write(tmp_path, 'train/x/a b.png', 'train/c.png', 'val/c.png', files=lists)
    assert UserImages(tmp_path).get_gt_labels().tolist() == [2, 0]
    assert contents(UserImages(tmp_path, 'val')) == {'val/c.png': '0'}
    (tmp_path / 'classes.txt').write_text('dog\nelk\ncat\n')
    assert contents(UserImages(tmp_path)) == {'train/x/a b.png': 'cat', 'train/c.png': 'dog'}


@pytest.mark.parametrize(
    ('name', 'text', 'message'),
    [
        ('train.txt', b'\nc.png -1', r'no label: 1\n.*train\.txt, line 4'),
        ('train.txt', b'c.png 999999999999', 'more than 100,000 classes or labels'),
        ('train.txt', b'gone.png 1', 'line 3: there is no image'),
        ('train.csv', b'c.png,', 'no label: 1\n.*line 3'),
        ('train.csv', b'c.png,cat,black', 'line 3: .* more than 2 cells'),
        ('train.csv', b'c.png,"cat\nd.png,dog', 'line 3: a quote is not closed'),
        ('train.csv', b'c.png,"cat\nd.png,dog"', 'line 3: a quote is not closed'),
        ('train.csv', b'c.png,caf\xe9', 'Save it as UTF-8'),
        ('train.csv', b'c\0.png,cat', 'line 3: .*NUL'),
    ],
)
def test_bad_tables_name_the_file_and_line(tmp_path, name, text, message):
    good = b'a.png 0\nb.png 1\n' if name.endswith('txt') else b'a.png,0\nb.png,1\n'
    write(tmp_path, 'a.png', 'b.png', 'c.png', 'd.png', files={name: good + text})
    with pytest.raises(UsageError, match=message):
        UserImages(tmp_path)


@pytest.mark.parametrize(
    ('name', 'text'), [('a.csv', 'x/1.png,cat\n'.encode('utf-16')), ('a.json', b'[{"image": "x/1.png", "label": "cat"')]
)
def test_a_label_file_that_cannot_be_read_does_not_give_way_to_the_folders(tmp_path, name, text):
    write(tmp_path, 'x/1.png', 'x/2.png', 'y/3.png', files={name: text})
    with pytest.raises(UsageError, match=name):
        UserImages(tmp_path)


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, 'MAX_ROWS', 2)
    monkeypatch.setattr(decoding, 'MAX_PIXELS', 3)
    (tmp_path / 'train.txt').write_text('a.png 0\n' * 3)
    write_image(tmp_path / 'a.png', PIXEL)
    with pytest.raises(UsageError, match='more than 2 rows'):
        UserImages(tmp_path)
    with pytest.raises(UsageError, match='more than 3 pixels'):
        read_image(str(tmp_path / 'a.png'))


@pytest.mark.parametrize('form', ['L.png', 'RGBA.png', 'P.png', 'CMYK.jpg', 'CMYK.tif', '16.png', 'exif.jpg'])
@pytest.mark.parametrize('how', [{}, {'background': 128}])
def test_images_as_people_save_them(tmp_path, form, how):
    grey = np.repeat(np.array([[40, 200]], np.uint8), 16, axis=1).repeat(16, axis=0)
    image, options, mode = Image.fromarray(grey), {}, form.split('.')[0]
    if mode == '16':
        image = Image.fromarray(grey.astype(np.uint16) * 257)
    elif mode == 'exif':
        image, options = image.transpose(Image.Transpose.ROTATE_90), dict(exif=Image.Exif())
        options['exif'][0x0112] = 6
    else:
        image = image.convert(mode)
    image.save(tmp_path / form, **options)
    assert np.abs(read_image(str(tmp_path / form), decoding=how) - grey[..., None].astype(int)).max() <= 3


@pytest.mark.parametrize('keep', [0, 0.01, 0.5])
@pytest.mark.parametrize('suffix', ['jpg', 'png'])
@pytest.mark.parametrize('channels', [3, 4])
def test_a_cut_off_image_is_named(tmp_path, keep, suffix, channels):
    path = tmp_path / f'a.{suffix}'
    write_image(path, np.random.default_rng(0).integers(256, size=(64, 64, channels if suffix == 'png' else 3)))
    path.write_bytes(path.read_bytes()[: int(keep * path.stat().st_size)])
    with pytest.raises(UsageError, match=rf'line 4: .*a\.{suffix} is corrupt'):
        read_image(str(path), listed_at='line 4', decoding={'background': 128}, min_side=8)


def pixels(dataset, row):
    return LoadImage()(dataset.get_data_info(row))['img']


@pytest.mark.parametrize(
    ('suffix', 'kind', 'low', 'high', 'channels'),
    [
        ('png', np.uint16, 0, 4095, 1),
        ('png', np.uint16, 0, 1023, 3),
        ('tif', np.uint16, 29000, 31000, 1),
        ('tif', np.int16, -1000, 3000, 1),
        ('tif', np.float32, 0, 1, 3),
        ('tif', np.float32, -2, 6, 1),
    ],
)
def test_deep_images_share_one_scale(tmp_path, suffix, kind, low, high, channels):
    ramp = np.linspace(0, 1, 18).repeat(channels).reshape(1, 18, channels).repeat(8, axis=0)
    for path, brightness in (('train/bright', 1), ('train/dark', 0.25), ('test/dark', 0.5)):
        (tmp_path / path).mkdir(parents=True)
        cv2.imwrite(str(tmp_path / path / f'a.{suffix}'), (low + (high - low) * brightness * ramp).astype(kind))
    train, test = UserImages(tmp_path), UserImages(tmp_path, 'test')
    for image, brightness in ((pixels(train, 0), 1), (pixels(train, 1), 0.25), (pixels(test, 0), 0.5)):
        assert image.shape == (8, 18, 3) and np.abs(image - 255 * brightness * ramp).max() <= 1


def test_no_decoding_gives_the_pixels_of_format_1(tmp_path):
    cv2.imwrite(str(tmp_path / 'deep.png'), np.full((4, 4), 4095, np.uint16))
    write_image(tmp_path / 'ink.png', np.zeros((4, 4, 4)) + np.eye(4)[..., None] * (0, 0, 0, 255))
    assert [read_image(str(tmp_path / name)).max() for name in ('deep.png', 'ink.png')] == [15, 0]


@pytest.mark.parametrize(('ink', 'ground'), [(0, 128), (255, 128), (120, 255)])
@pytest.mark.parametrize('form', ['RGBA.png', 'LA.png', 'RGBA.tif'])
def test_ink_shows_on_a_transparent_ground(tmp_path, ink, ground, form):
    image = np.full((4, 4, 4), ink, np.uint8)
    image[..., 3] = 255 * np.eye(4)
    Image.fromarray(image).convert(form.split('.')[0]).save(tmp_path / form)
    decoded = read_image(str(tmp_path / form), grey=True, decoding={'background': 128})
    assert np.array_equal(decoded, np.where(np.eye(4), ink, ground))


@pytest.mark.skipif('.avif' not in Image.registered_extensions(), reason='this Pillow cannot write AVIF')
def test_avif_is_turned_upright(tmp_path):
    image, exif = np.zeros((16, 32, 3), np.uint8), Image.Exif()
    image[:, :16, 0], exif[0x0112] = 255, 6
    Image.fromarray(image).save(tmp_path / 'a.avif', exif=exif)
    decoded = read_image(str(tmp_path / 'a.avif'), decoding={'background': 128})
    assert decoded.shape == (32, 16, 3) and decoded[2, 8, 2] > 200 > 50 > decoded[-2, 8, 2]


def test_a_large_colour_profile_is_no_fault(tmp_path):
    image = noise('a').astype(np.uint8)
    Image.fromarray(image).save(tmp_path / 'a.png', icc_profile=bytes(3_000_000))
    assert np.array_equal(read_image(str(tmp_path / 'a.png')), image[..., ::-1])


def test_a_large_jpeg_is_decoded_no_smaller_than_asked(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    write(tmp_path, 'train/b/1.png', 'test/b/1.png', files={'train/a/1.jpg': ''})
    Image.new('RGB', (800, 600)).save(tmp_path / 'train/a/1.jpg', exif=exif)
    info = UserImages(tmp_path).get_data_info(0)
    shapes = [LoadImage(min_side=side)(dict(info))['img_shape'] for side in (None, 301, 300, 150, 20)]
    assert shapes == [(800, 600), (800, 600), (400, 300), (200, 150), (100, 75)]
