import json
import os

import numpy as np
import pytest
from made_up import NUMBER, TEST, TRAIN, contents, counts, each, noise, read, rows, write
from support import write_image

from mmlt.datasets import UserImages
from mmlt.errors import UsageError

FLAT, FLAT_TEST = 'images/p{i}.png', 'images/t{i}.png'


def as_json(template, names=TRAIN):
    return [json.loads(line) for line in each('{{' + template + '}}', names)]


def coco(template, names=TRAIN):
    return json.dumps(
        dict(
            annotations=[dict(image_id=f'i{i}', category_id=NUMBER[name] + 1) for i, name in enumerate(names)] * 2,
            categories=[dict(id=0, name='trees'), *(dict(id=n + 1, name=name) for name, n in NUMBER.items())],
            images=[dict(id=f'i{i}', file_name=path, width=12) for i, path in enumerate(each(template, names))],
        )
    )


#: Training images, test images, and the other files. Every image must come out with the class of its row.
LAYOUTS = {
    'usual split names': ('Training Set/{c}/{i}.png', 'testSet/{c}/{i}.png', {}),
    'prefixed and doubled': ('seg_train/seg_train/{c}/{i}.png', 'seg_test/seg_test/{c}/{i}.png', {}),
    'named by a pair': ('xray_train/{c}/{i}.png', 'xray_test/{c}/{i}.png', {}),
    'unpacked in a folder': ('trees/v2/train/{c}/{i}.png', 'trees/v2/eval/{c}/{i}.png', {}),
    'images in each split': ('train/images/{c}/{i}.png', 'valid/images/{c}/{i}.png', {}),
    'splits in each class': ('{c}/train/{i}.png', '{c}/test/{i}.png', {}),
    'test beside the classes': ('{c}/{i}.png', 'test/{c}/{i}.png', {}),
    'deep below the class': ('{c}/day{i}/x.png', None, {'README.txt': b'caf\xe9, see ash/day0/x.png\nand\nmore'}),
    'counts that match stems': ('{c}/{i}.png', None, {'counts.csv': 'class,count\nash,4\nelm,3\noak,2\n'}),
    'a note on a few images': ('{c}/p{i}.png', None, {'blurred.txt': 'ash/p0.png\nelm/p4.png\n'}),
    'sizes beside folders': ('{c}/p{i}.png', None, {'sizes.csv': rows('file,width,height', 'p{i}.png,1{n},12')}),
    'our predictions': (
        '{c}/p{i}.png',
        None,
        {'out.csv': rows('image,class,confidence,unknown', '{c}/p{i}.png,x{n},0.5,false')},
    ),
    'labels beat folders': ('site{i}/p{i}.png', None, {'meta/all.tsv': rows('Bild\tArt', 'p{i}\t{c}')}),
    'title rows': (FLAT, None, {'a.csv': rows('Trees, 2024\nMade by me\n\nfile;tree\n', 'p{i}.png;{c}')}),
    'title and no header': (FLAT, None, {'a.csv': rows('Trees', 'p{i}.png,{c}')}),
    'index column': ('images/{i}.png', None, {'a.csv': rows(',id,kind', '{i},{i},{c}')}),
    'lost zeros': ('images/00{i}.png', None, {'a.csv': rows('id,kind', '{i}.0,{c}')}),
    'foreign paths': ('x/p{i}.png', None, {'a.csv': rows('path,label', 'C:\\me\\data\\x\\p{i}.png,{c}')}),
    'flattened paths': (FLAT, None, {'a.csv': rows('path,label', '/kaggle/input/{c}/p{i}.png,{c}')}),
    'another extension': (FLAT, None, {'a.csv': rows('scan,label', 'p{i}.dcm,{c}')}),
    'class first': (FLAT, None, {'labels.txt': rows('', '{c} p{i}.png')}),
    'names with spaces': ('a b/p {i}.png', None, {'labels.txt': rows('', 'a b/p {i}.png {c}')}),
    'one-hot with more': (FLAT, None, {'a.csv': rows('image,age,ash,elm,oak', 'p{i},4{n},{hot}')}),
    'id and name agree': (FLAT, None, {'a.csv': rows('image,code,tree', 'p{i},{n},{c}')}),
    'numbered names': (FLAT, None, {'a.csv': rows('image,y', 'p{i},{n}.0'), 'classes.txt': '0 ash\n1 elm\n2 oak'}),
    'masks in a column': (FLAT, None, {'a.csv': rows('mask,image,label', 'gone/m{i}.png,p{i}.png,{c}')}),
    'json rows': (FLAT, None, {'a.json': json.dumps(as_json('"image": "p{i}.png", "labels": ["{c}"]'))}),
    'json by file': (FLAT, None, {'a.json': json.dumps(dict(zip(each('p{i}.png'), TRAIN)))}),
    'json by split': (
        FLAT,
        FLAT_TEST,
        {
            'a.json': json.dumps(
                dict(train=as_json('"f": "p{i}", "tree": "{c}"'), test=as_json('"f": "t{i}", "tree": "{c}"', TEST))
            )
        },
    ),
    'coco in each split': (
        'train/p{i}.png',
        'valid/p{i}.png',
        {'train/_annotations.coco.json': coco('p{i}.png'), 'valid/_annotations.coco.json': coco('p{i}.png', TEST)},
    ),
    'coco by year': (
        'train2017/p{i}.png',
        'val2017/p{i}.png',
        {'annotations/i_train2017.json': coco('p{i}.png'), 'annotations/i_val2017.json': coco('p{i}.png', TEST)},
    ),
    'one-hot in each split': (
        'train/p{i}.png',
        'test/p{i}.png',
        {
            'train/_classes.csv': rows('filename, ash, elm, oak', 'p{i}.png, {hot}'),
            'test/_classes.csv': rows('filename, ash, elm, oak', 'p{i}.png, {hot}', TEST),
        },
    ),
    'same names in each split': (
        'train_images/{i}.png',
        'test_images/{i}.png',
        {'Training_set.csv': rows('id,tree', '{i},{c}'), 'Testing_set.csv': rows('id,tree', '{i},{c}', TEST)},
    ),
    'one table for split folders': (
        'train/p{i}.png',
        'test/t{i}.png',
        {'labels.csv': rows('image,label', 'p{i},{c}') + rows('', 't{i},{c}', TEST)},
    ),
    'a flag for the split': (
        FLAT,
        FLAT_TEST,
        {'a.csv': rows('path,kind,is_valid', 'p{i},{c},False') + rows('', 't{i},{c},True', TEST)},
    ),
    'a column with a space': (
        'train/{c}/{i}.png',
        'test/{c}/{i}.png',
        {
            'a.csv': rows('class id,filepaths,labels,data set', '{n},train/{c}/{i}.png,{c},train')
            + rows('', '{n},test/{c}/{i}.png,{c},test', TEST)
        },
    ),
    'lists of bare paths': (
        'images/{c}/p{i}.png',
        'images/{c}/t{i}.png',
        {'meta/train.txt': rows('', '{c}/p{i}'), 'meta/test.txt': rows('', '{c}/t{i}', TEST)},
    ),
    'lists and a table': (
        FLAT,
        FLAT_TEST,
        {
            'train.txt': rows('', 'p{i}.png'),
            'test.txt': rows('', 't{i}.png', TEST),
            'trainval.txt': rows('', 'p{i}.png') + 't0.png\n',
            'labels.csv': rows('image,label', 'p{i},{c}') + rows('', 't{i},{c}', TEST),
        },
    ),
    'a side table': (
        'X_Training_Input/p{i}.png',
        None,
        {
            'X_Training_GroundTruth.csv': rows('image,ash,elm,oak', 'p{i},{hot}'),
            'X_Training_Metadata.csv': rows('image,age,site', 'p{i},{n},s{n}') + 'p0,1,s0',
        },
    ),
    'boxes in each class': (
        'train/{c}/images/p{i}.png',
        'val/images/t{i}.png',
        {
            'train/ash/ash_boxes.txt': 'p0.png\t0\t5\np1.png\t0\t6\np2.png\t1\t6\n',
            'val/val_annotations.txt': rows('', 't{i}.png\t{c}\t0\t9', TEST).replace('0\t9', '1\t9', 1),
        },
    ),
    'a file for each image': ('train/{c}/{i}.png', None, {f'train/boxes/{i}.txt': f'{i} 0.5 1' for i in range(9)}),
    'class ids that match stems': ('{c}/{i}.png', None, {'names.csv': 'id,name\n0,a\n1,b\n2,c\n'}),
    'counts of a split': ('train/{c}/{i}.png', None, {'train_counts.csv': 'class,count\nash,4\nelm,3\noak,2\n'}),
    'credits for each image': (
        '{c}/day{i}/p.png',
        None,
        {'LICENSE.txt': rows('Credits', '{c}/day{i}/p.png by A{i}, 2020 - url{i}')},
    ),
    'other predictions': ('{c}/p{i}.png', None, {'results.csv': rows('file,predicted', 'p{i}.png,x{n}')}),
    'three words a line': (
        FLAT,
        FLAT_TEST,
        {'all.txt': rows('', 'p{i}.png {c} train') + rows('', 't{i}.png {c} test', TEST)},
    ),
    'a solution file': (
        'train/p{i}.png',
        'test/t{i}.png',
        {
            'train.csv': rows('id,label', 'p{i},{c}'),
            'test.csv': rows('id', 't{i}', TEST),
            'form.csv': rows('id,label', 't{i},ash', TEST),
            'solution.csv': rows('id,label', 't{i},{c}', TEST),
        },
    ),
    'folders and a test table': (
        'train/{c}/p{i}.png',
        'test/t{i}.png',
        {'Test.csv': rows('Path,y', 'test/t{i}.png,{n}', TEST)},
    ),
}


@pytest.mark.parametrize('name', LAYOUTS)
def test_layouts_give_every_image_its_class(tmp_path, name):
    train, test, files = LAYOUTS[name]
    expected = dict(zip(each(train), TRAIN)), dict(zip(each(test, TEST), TEST)) if test else {}
    assert read(write(tmp_path, *expected[0], *expected[1], files=files)) == expected


@pytest.mark.parametrize(
    ('place', 'files'),
    [
        ('test/t{i}.png', {}),
        ('test/test/t{i}.png', {}),
        ('test/unknown/t{i}.png', {}),
        ('to predict/t{i}.png', {}),
        ('train/unlabeled/t{i}.png', {}),
        ('test/t{i}.png', {'test.csv': rows('id,label', 't{i},0', TEST)}),
        ('test/t{i}.png', {'test.csv': rows('id,label', 't{i},', TEST)}),
        ('test/t{i}.png', {'test.txt': rows('', 't{i}.png -1', TEST)}),
        ('test/t{i}.png', {'guess.csv': rows('id,ash,elm,oak', 't{i},0.33,0.33,0.33', TEST)}),
        ('test/t{i}.png', {'sample_submission.csv': rows('id,label', 't{i},{c}', TEST)}),
        (
            'test/t{i}.png',
            {'test.csv': rows('id,site', 't{i},s{n}', TEST), 'train.csv': rows('id,site,label', 'p{i},s,{c}')},
        ),
    ],
)
def test_an_unlabelled_test_set_is_set_aside(tmp_path, place, files, capsys):
    expected = dict(zip(each('train/{c}/p{i}.png'), TRAIN))
    assert read(write(tmp_path, *expected, *each(place, TEST), files=files)) == (expected, {})
    assert capsys.readouterr().err.count('Left out: 3 images with no label') == 1


@pytest.mark.parametrize('names', [('bus', 'train'), ('invalid', 'valid'), ('test tube', 'train station', 'x')])
def test_a_class_may_sound_like_a_split(tmp_path, names):
    expected = {f'{name}/{i}.png': name for name in names for i in range(2)}
    assert read(write(tmp_path / 'flat', *expected)) == (expected, {})
    train, test = ({f'{split}/{path}': name for path, name in expected.items()} for split in ('train', 'test'))
    assert read(write(tmp_path / 'split', *train, *test)) == (train, test)


@pytest.mark.parametrize(
    ('more', 'files'),
    [(['test/1.png'], {}), ([], {'labels.csv': 'image,label\n'}), ([], {'a.csv': rows('image,label', '{c}/{i}.png,')})],
)
def test_class_folders_beside_something_doubtful_are_refused(tmp_path, more, files):
    with pytest.raises(UsageError, match='--exclude') as refusal:
        UserImages(write(tmp_path, *each('{c}/{i}.png'), *more, files=files))
    assert counts(read(tmp_path, exclude=refusal.value.option[1])[0]) == [4, 3, 2]


@pytest.mark.parametrize('listed', ['ash/a.png 1\nelm/b.png 2\nx/c.png 3', 'ash/a.png 1\nelm/b.png 0'])
def test_numbers_that_do_not_count_the_training_folders_are_refused(tmp_path, listed):
    write(
        tmp_path, *each('train/{c}/{i}.png'), 'val/ash/a.png', 'val/elm/b.png', 'val/x/c.png', files={'val.txt': listed}
    )
    with pytest.raises(UsageError, match='shares no class'):
        UserImages(tmp_path)


def test_our_own_output_is_never_data(tmp_path):
    expected = dict(zip(each('{c}/{i}.png'), TRAIN))
    ours = {'out/problems.log': '', 'out/distribution.csv': 'class,train\n', 'run/last_checkpoint': ''}
    write(tmp_path, *expected, 'out/distribution.png', 'run/a.png', 'work_dirs/x/a.png', files=ours)
    assert tuple(NUMBER) == UserImages(tmp_path).CLASSES


def test_spellings_and_order_of_classes(tmp_path):
    labels = ['10', '2.0', '2.000e+00', '９', 'Cat', 'cat', 'cat', '10']
    table = ''.join(f'p{i}.png,{label}\n' for i, label in enumerate(labels))
    write(tmp_path, *(f'p{i}.png' for i in range(8)), files={'train.csv': table})
    assert UserImages(tmp_path).CLASSES == ('2', '9', '10', 'cat')


@pytest.mark.parametrize('row', ['{c}/{i}.png,{c}', '{i}.png,{c}'])
def test_every_class_may_use_the_same_file_names(tmp_path, row):
    images = [dict(c=f'c{c}', i=i) for c in range(12) for i in range(2)]
    expected = {'train/{c}/{i}.png'.format(**image): image['c'] for image in images}
    table = 'image,label\n' + '\n'.join(row.format(**image) for image in images)
    assert read(write(tmp_path, *expected, files={'train.csv': table})) == (expected, {})


def test_a_missing_file_is_not_taken_from_another_folder(tmp_path):
    table = rows('image,label', 'train/p{i}.png,{c}') + 'train/t0.png,ash\nt1.png,ash\n'
    write(tmp_path, *each('train/p{i}.png'), *each('test/t{i}.png', TEST), files={'train.csv': table})
    with pytest.raises(UsageError, match=r'no image: 2\n.*line 11.*\n.*line 12'):
        UserImages(tmp_path)


def test_a_first_row_with_no_image_is_not_the_header(tmp_path):
    write(tmp_path, *each(FLAT), files={'a.csv': rows('image,tree\ngone,fir', 'p{i},{c}')})
    with pytest.raises(UsageError, match="line 2: there is no image 'gone'"):
        UserImages(tmp_path)


@pytest.mark.parametrize('split', ['trian', ''])
def test_a_row_of_no_known_split_is_named(tmp_path, split):
    table = rows('image,label,split', 'p{i},{c},train') + f't0,ash,test\nt1,elm,{split}\n'
    with pytest.raises(UsageError, match=f"line 12: its split is '{split}'"):
        UserImages(write(tmp_path, *each(FLAT), *each(FLAT_TEST, TEST), files={'a.csv': table}))


def test_all_bad_rows_and_files_are_named_at_once_and_can_be_skipped(tmp_path, capsys):
    table = rows('image,label', 'p{i}.png,{c}') + 'gone.png,ash\na.png,NA\nb.png,"ash, elm"\nbad.png,oak\np0.png,oak\n'
    write(tmp_path, *each(FLAT), 'a.png', 'b.png', files={'labels.csv': table, 'bad.png': 'x'})
    with pytest.raises(UsageError, match='--skip-bad') as refusal:
        UserImages(tmp_path)
    assert all(f'line {line}' in str(refusal.value) for line in (2, 11, 12, 13, 14, 15))
    assert read(tmp_path, skip_bad=True)[0] == dict(list(zip(each(FLAT), TRAIN))[1:])
    assert capsys.readouterr().err.count('bad.png is corrupt') == 1


@pytest.mark.parametrize(
    ('images', 'files', 'message', 'remedy'),
    [
        (
            [],
            {'a.csv': rows('id,tree,site', 'p{i},{c},s{n}') + 'p0,ash,s1'},
            'tree .*site .*--label',
            dict(label='tree'),
        ),
        (
            [],
            {'a.csv': rows('id,label', 'p{i},{c}'), 'old.csv': rows('id,label', 'p{i},x{n}')},
            r'a\.csv or old\.csv.*--exclude old\.csv',
            dict(exclude=['old.csv']),
        ),
        (
            ['test/x/1.png', 'test/y/2.png'],
            {'train.csv': rows('id,label', 'p{i},{c}')},
            'shares no class.*--exclude test',
            dict(exclude=['test']),
        ),
        (
            each('infrared/q{i}.png'),
            {'a.csv': rows('one,two,label', 'p{i},q{i},{c}')},
            'two columns of images.*--exclude infrared',
            dict(exclude=['infrared']),
        ),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_option_that_settles_it(tmp_path, images, files, message, remedy):
    write(tmp_path, *each(FLAT), *images, files=files)
    with pytest.raises(UsageError, match=message):
        UserImages(tmp_path)
    assert read(tmp_path, **remedy) == (dict(zip(each(FLAT), TRAIN)), {})


@pytest.mark.parametrize(
    ('image', 'mask', 'pattern'),
    [
        ('{c}/{i}.jpg', '{c}/{i}.png', '*.png'),
        ('{c}/{i}.png', '{c}/{i}_mask.png', '*_mask*'),
        ('{c}/images/{i}.png', '{c}/masks/{i}.png', 'masks'),
        ('images/{c}/{i}.png', 'segmentations/{c}/{i}.png', 'segmentations'),
    ],
)
def test_masks_are_refused(tmp_path, image, mask, pattern):
    write(tmp_path, *each(image))
    for path in each(mask):
        write_image(tmp_path / path, 255 * (noise(path)[..., 0] > 200))
    with pytest.raises(UsageError, match='9 of the 18 images') as refusal:
        UserImages(tmp_path)
    assert refusal.value.option == ('--exclude', pattern)
    assert read(tmp_path, exclude=[pattern])[0] == dict(zip(each(image), TRAIN))


def test_a_class_of_face_masks_is_a_class(tmp_path):
    write(tmp_path, *(f'{name}/{i}.png' for name in ('mask', 'bare') for i in range(3)))
    assert UserImages(tmp_path).CLASSES == ('bare', 'mask')


@pytest.mark.parametrize(
    ('images', 'options', 'message'),
    [
        (each('ash/{i}.png'), {}, 'images of 1 classes'),
        (each('{i}.png'), {}, 'holds no labelled images'),
        (each('{c}/{i}.png'), dict(label='dx'), 'no such column'),
        (each('{c}/{i}.png'), dict(group='patient'), 'no such column'),
        (['a/1.png', 'b/1.png'], {}, 'none can be held out'),
    ],
)
def test_data_that_cannot_be_trained_on(tmp_path, images, options, message):
    (write(tmp_path, *images) / 'empty').mkdir()
    with pytest.raises(UsageError, match=message):
        UserImages(tmp_path, **options)


def test_a_named_file_may_list_images_anywhere(tmp_path):
    write(tmp_path, *each(FLAT), files={'lists/test.csv': rows('', '../images/p{i}.png,{c}')})
    expected = {str(tmp_path / path): name for path, name in zip(each(FLAT), TRAIN)}
    assert read(tmp_path / 'lists' / 'test.csv') == (expected, {})


def test_a_changed_file_is_read_again(tmp_path, monkeypatch):
    from mmlt.datasets.files import cache, facts

    monkeypatch.setattr(cache, '_SETTLING_NS', 0)
    write(tmp_path, *each('train/{c}/{i}.png'), *each('test/{c}/{i}.png', TEST))
    examined, examine = [], facts._examine
    monkeypatch.setattr(facts, '_examine', lambda path: examined.append(path) or examine(path))
    before = UserImages(tmp_path).digests()
    path = tmp_path / 'train' / 'ash' / '1.png'
    times = path.stat()
    write_image(path, noise('another'))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert np.flatnonzero(UserImages(tmp_path).digests() != before).tolist() == [1]
    assert examined[12:] == [str(path)]
    for file in cache._file('').parent.iterdir():
        file.write_bytes(file.read_bytes()[:100])
    assert len(UserImages(tmp_path, skip_bad=True)) == 9 and len(examined) == 25


TREES, NUMBERS = ('alder', 'birch', 'cedar'), ('0', '1', '2')
ALONE, SPLIT = ([5, 3, 2], []), ([5, 3, 2], [1, 1, 1])
PUBLISHED = {
    **dict.fromkeys(('aptos', 'cassava'), (NUMBERS, *ALONE)),
    **dict.fromkeys(('medmnist-saved-csv', 'mmpretrain-meta-flat', 'mmpretrain-meta-subfolders'), (NUMBERS, *SPLIT)),
    **dict.fromkeys(
        (
            *('camera-traps-json', 'class-spelt-two-ways', 'csv-numbers-with-classes-txt', 'excel-sep-line'),
            *('float-tiff', 'ham-metadata', 'ids-without-extension', 'isic-one-hot', 'label-and-name-columns'),
            *('stray-csv-beside-folders', 'transparent-png', 'truncated-jpeg', 'twelve-bit-png', 'unlabelled-test'),
        ),
        (TREES, *ALONE),
    ),
    **dict.fromkeys(
        (
            *('class-case-differs', 'coco-json', 'doubled-split-folder', 'eval-folder-ignored', 'hf-metadata-csv'),
            *('hf-metadata-jsonl', 'imagenet-flat-val', 'split-column-ignored', 'split-names-training-testing'),
            'unlabelled-test-with-val',
        ),
        (TREES, *SPLIT),
    ),
    'blank-label': (TREES, [4, 3, 2], []),
    'class-named-train': (('bus', 'train', 'tram'), *ALONE),
    'cub-lists': (('001.alder', '002.birch', '003.cedar'), *ALONE),
    'duplicates-across-hold-out': (TREES, [10, 6, 4], []),
    'na-label': (TREES, [3, 3, 2], []),
    'numeric-folders-order': (tuple(map(str, range(12))), [6] * 12, [2] * 12),
    'two-labels-one-image': (TREES, [4, 3, 2], []),
}
FAULTS = {
    'blank-label': 'no label: 1\n.*line 5',
    'ham-metadata': 'dx .*lesion_id .*--label dx',
    'na-label': 'no label: 2\n.*line 4.*\n.*line 5',
    'truncated-jpeg': r'cut\.jpg is corrupt',
    'two-labels-one-image': 'two labels: 1\n.*line 2.*line 12',
}


@pytest.mark.parametrize('name', PUBLISHED)
def test_published_layouts(unpacked, name):
    root, options = unpacked('layouts') / name / 'data', {}
    if name in FAULTS:
        with pytest.raises(UsageError, match=FAULTS[name]):
            UserImages(root)
        options = dict(label='dx', group='lesion_id') if name == 'ham-metadata' else dict(skip_bad=True)
    assert (UserImages(root, **options).CLASSES, *map(counts, read(root, **options))) == PUBLISHED[name]


def test_arrays_are_refused_with_what_to_save(unpacked):
    with pytest.raises(UsageError, match='Save each image as a PNG'):
        UserImages(unpacked('layouts') / 'medmnist-npz' / 'data' / 'toymnist.npz')


def test_blood_cells(unpacked):
    with pytest.raises(UsageError, match=r'(?s)two labels: 15.*no image: 44.*no label: 1'):
        UserImages(unpacked('blood-cells'))
    assert counts(read(unpacked('blood-cells'), skip_bad=True)[0]) == [3, 88, 33, 20, 207]
    assert 'images/BloodImage_00010.jpg' not in contents(UserImages(unpacked('blood-cells'), skip_bad=True))
