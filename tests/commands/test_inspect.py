import csv
import re
import shlex
import shutil

import numpy as np
import pytest
from made_up import TEST, each, rows, write
from support import write_classes, write_image

from mmlt.datasets import UserImages
from mmlt_cli import main
from mmlt_cli.options import data_options

HOSTILE = '=<b onload="x">$a$ 猫'


@pytest.fixture
def inspect(tmp_path, capsys):
    def run(*arguments):
        main(['inspect', *map(str, arguments), '--out', str(tmp_path / 'out')])
        return capsys.readouterr().out

    return run


def test_inspect_finds_each_kind_of_problem(tmp_path, inspect):
    root = tmp_path / 'my data'
    write_classes(root / 'train', dict(green=120, red=2))
    write_classes(root / 'test', dict(green=2), seed=1)
    (root / 'train' / HOSTILE).mkdir()
    write(root, 'train/gren/1.png', 'train/Red/1.png', files={'train/red/broken.jpg': 'x', 'train/red/a.heic': 'x'})
    write_image(root / 'train' / 'red' / 'wide.png', np.zeros((10, 40)))
    shutil.copy(root / 'train' / 'green' / '5.png', root / 'test' / 'green' / 'leak.png')
    shutil.copy(root / 'train' / 'green' / '6.png', root / 'train' / 'red' / 'twice.png')
    text = inspect(root)
    for expected in (
        r'1 many-shot, 0 medium-shot, 3 few-shot',
        r'smallest\): 120\.0',
        r'from 8 × 8 to 40 × 10, median 8 × 8\nShapes: 1 wide, 128 square, 0 tall',
        r'1 of the 3 test images have a copy in training',
        r'Unreadable files: 1\n.*broken\.jpg',
        r'two splits: 1\n.*5\.png \(train\) = .*leak\.png \(test\)',
        r'two labels: 1\n.*6\.png is green.*twice\.png is red',
        r"nearly the same: 2\n  'red' \(5\) and 'Red' \(1\).*\n  'green' \(123\) and 'gren' \(1\)",
        rf'Empty classes: 1\n  {re.escape(HOSTILE)}',
        r'missing from test: 2\n  gren\n  red',
        r'not used.*: 1\n.*a\.heic',
    ):
        assert re.search(expected, text), expected
    assert text.endswith(f"mmlt train finetune --data '{root}' --skip-bad\n")
    with (tmp_path / 'out' / 'distribution.csv').open(encoding='utf-8-sig') as file:
        assert list(csv.reader(file))[1:3] == [[f"'{HOSTILE}", '0', '0'], ['green', '120', '3']]
    assert (tmp_path / 'out' / 'distribution.png').read_bytes().startswith(b'\x89PNG')


@pytest.mark.parametrize(
    ('images', 'files'),
    [
        (each('p{i}.png'), {'a.csv': rows('id,my tree,site', 'p{i},{c},s{i}') + 'gone,oak,s0\n'}),
        (each('test/{c}/{i}.png'), {}),
        (each('test/{i}.png'), {'meta/test.txt': rows('', '{i}.png {n}')}),
        (each('p{i}.png'), {'a.csv': rows('id,label,split', 'p{i},{c},test')}),
        ([*each('train/{c}/{i}.png'), *each('test/x{c}/{i}.png', TEST)], {}),
    ],
)
def test_the_last_line_is_a_command_that_works(tmp_path, inspect, monkeypatch, images, files):
    root = write(tmp_path / 'my data', *images, files=files)
    try:
        text = inspect(root)
    except SystemExit as refusal:
        text = inspect(*shlex.split(str(refusal).splitlines()[-1])[2:])
    sizes = []
    monkeypatch.setattr('mmlt_cli.train.run', lambda args: sizes.append(len(UserImages(**data_options(args)))))
    main(shlex.split(text.splitlines()[-1])[1:])
    assert sizes == [6]
