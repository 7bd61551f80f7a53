import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import write_classes, write_image

from mmlt.datasets import UserImages
from mmlt.datasets.files import images, tables
from mmlt.datasets.files.data_folder import DataFolder
from mmlt.datasets.files.hold_out import hold_out
from mmlt.datasets.files.images import read_image
from mmlt.datasets.files.listing import Listing
from mmlt.errors import UsageError

PIXEL = np.zeros((2, 2, 3))


def contents(root, split='train'):
    folder = DataFolder(root)
    listing = folder.stored(split)
    return [(listing.path(i).removeprefix(f'{root}/'), folder.classes[label]) for i, label in enumerate(listing.labels)]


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
    assert contents(root) == [('train/café/a.png', 'café'), ('train/猫 と 犬/my cat.JPG', '猫 と 犬')]
    assert DataFolder(root).classes == ('café', '猫 と 犬')


@pytest.mark.parametrize(
    'text',
    [
        'image,class\nin/a b.png,cat\nin/c.png,dog\n',
        '\ufeffImage;Class\r\n\r\nin\\a b.png;cat\r\n;\r\nin\\c.png;dog\r\n',
        'label\tfile name\ncat\tin/a b.png\ndog\tin/c.png',
        'in/a b.png,cat\n"in/c.png", dog \n',
        'id,path,species,note\n1,in/a b.png,cat,\n2,in/c.png,dog,"x, y"\n',
        'Bild;class\nin/a b.png;cat\nin/c.png;dog\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / 'train.csv').write_bytes(text.encode())
    assert contents(tmp_path) == [('in/a b.png', 'cat'), ('in/c.png', 'dog')]


def test_lists_with_names_and_paths_from_the_splits_folder(tmp_path):
    write_image(tmp_path / 'train' / 'x' / 'a b.png', PIXEL)
    (tmp_path / 'train.txt').write_bytes('\ufeffx\\a b.png\t1\r\n\r\n'.encode())
    assert contents(tmp_path) == [('train/x/a b.png', '1')]
    (tmp_path / 'classes.txt').write_text('cat\ndog\n')
    assert contents(tmp_path) == [('train/x/a b.png', 'dog')]


@pytest.mark.parametrize(
    ('name', 'text', 'message'),
    [
        ('train.txt', b'a.png 0\n\nb.png -1', r'train\.txt, line 3: label -1'),
        ('train.txt', b'a.png 999999999999', 'line 1: label 999999999999 is outside'),
        ('train.txt', b'a.png cat', 'line 1: expected "path label"'),
        ('train.txt', b'a.png 0\ngone.png 1', 'line 2: there is no readable image'),
        ('train.csv', b'image,class\na.png,', 'line 2: expected an image and a class'),
        ('train.csv', b'image,class\na.png,cat,black', 'line 2: expected an image and a class'),
        ('train.csv', b'image,class,label\na.png,cat,0', 'line 1: cannot tell which'),
        ('train.csv', b'image,class\na.png,caf\xe9', 'Save it as UTF-8'),
        ('train.csv', b'image,class\na\0.png,cat', 'line 2: .*NUL'),
        ('train.csv', b'', 'holds no labelled images'),
    ],
)
def test_bad_tables_name_the_file_and_line(tmp_path, name, text, message):
    write_image(tmp_path / 'a.png', PIXEL)
    (tmp_path / name).write_bytes(text)
    (tmp_path / name.replace('train', 'test')).write_bytes(text)
    with pytest.raises(UsageError, match=message):
        UserImages(tmp_path)


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, 'MAX_ROWS', 2)
    monkeypatch.setattr(images, 'MAX_PIXELS', 3)
    (tmp_path / 'train.txt').write_text('a.png 0\n' * 3)
    write_image(tmp_path / 'a.png', PIXEL)
    with pytest.raises(UsageError, match='more than 2 rows'):
        contents(tmp_path)
    with pytest.raises(UsageError, match='more than 3 pixels'):
        read_image(str(tmp_path / 'a.png'))


@given(st.lists(st.integers(0, 5), min_size=1, max_size=80).map(np.array))
def test_holding_out_leaves_every_class_a_training_image(labels):
    held = hold_out(Listing([f'here/{i}.png' for i in range(len(labels))], labels))
    assert set(labels[~held]) == set(labels)
    assert set(labels[held]) == {label for label in labels if (labels == label).sum() > 1}
    grown = hold_out(Listing([f'moved/{i}.png' for i in range(-1, len(labels))], [0, *labels]))
    assert (held != grown[1:]).sum() <= 1


def test_an_unsplit_folder_is_split_without_overlap(data):
    train, test = (
        {d.get_data_info(i)['img_path'] for i in range(len(d))}
        for d in (UserImages(data / 'train', 'train'), UserImages(data / 'train', 'test'))
    )
    assert (len(train), len(test), len(train | test)) == (24, 8, 32)


@pytest.mark.parametrize('form', ['L.png', 'RGBA.png', 'P.png', 'CMYK.jpg', 'CMYK.tif', '16.png', 'exif.jpg'])
def test_images_as_people_save_them(tmp_path, form):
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
    assert np.abs(read_image(str(tmp_path / form)) - grey[..., None].astype(int)).max() <= 3


@pytest.mark.parametrize('keep', [0, 0.01, 0.5])
@pytest.mark.parametrize('suffix', ['jpg', 'png'])
def test_a_cut_off_image_is_named(tmp_path, keep, suffix):
    path = tmp_path / f'a.{suffix}'
    write_image(path, np.random.default_rng(0).integers(256, size=(64, 64, 3)))
    path.write_bytes(path.read_bytes()[: int(keep * path.stat().st_size)])
    with pytest.raises(UsageError, match=rf'line 4: .*a\.{suffix} is corrupt'):
        read_image(str(path), listed_at='line 4')
