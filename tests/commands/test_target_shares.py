import pytest

from mmlt.analysis.target_shares import read_target_shares
from mmlt.errors import UsageError


def read(tmp_path, text, classes='ab'):
    (tmp_path / 'shares.csv').write_bytes(text.encode())
    return read_target_shares(tmp_path / 'shares.csv', classes)


@pytest.mark.parametrize(
    'text',
    [
        'a,1\nb,3',
        '\ufeffShare;note;Class\r\n75%;;b\r\n\r\n25 %;x;A\r\n',
        'class,count\na,25\nb,75\nTotal,100',
        'a;0,25\nb;0,75',
        'sep=;\nExpected in use\nArt;Anteil\na;2,5E-1\nb;0,750',
        'a;12.500\nb;37.500',
        'a,"1,000.5"\nb,3001.5',
        'a\t1 000\nb\t3 000',
        ',class,count\n0,a,1\n1,b,3',
    ],
)
def test_shares_as_people_write_them(tmp_path, text, capsys):
    assert read(tmp_path, text) == pytest.approx([0.25, 0.75])
    assert capsys.readouterr().err.endswith(': a 25%, b 75%\n')


def test_classes_that_are_numbers(tmp_path):
    assert read(tmp_path, '10,2\n2.0,6\n', ('2', '10')).tolist() == [0.75, 0.25]
    assert read(tmp_path, 'share,class\n0,1\n1,0\n', ('0', '1')).tolist() == [1, 0]


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('a,1', "no row for 'b'"),
        ('a,1\nc,1', 'line 2'),
        ('c,1\na,1\nb,1', 'line 1'),
        ('a,1\nb,1\nA,2', 'line 3'),
        ('a,0,5\nb,0,5', 'line 1'),
        ('class,share\na,0,5\nb,0,5', 'line 2'),
        ('a,1\nb,-1', 'line 2'),
        ('class,share\na,nan\nb,1', 'line 2'),
        ('a;0.5\nb;0,5', 'line 2'),
        ('a,30%\nb,70', '% sign'),
        ('a,0\nb,0', 'share of 0'),
        ('class;share\na;12.500\nb;310', r'line 2: 12\.500 is ambiguous: it may be 12\.5 or 12500'),
    ],
)
def test_bad_shares_are_refused(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, text)


def test_published_share_files(unpacked):
    def shares(case):
        return read_target_shares(unpacked('layouts') / f'shares-{case}' / 'shares.csv', ('alder', 'birch', 'cedar'))

    assert shares('count-header') == pytest.approx([0.5, 0.3, 0.2])
    assert shares('decimal-comma') == pytest.approx([0.7, 0.25, 0.05])
    with pytest.raises(UsageError, match='ambiguous'):
        shares('thousands-points')
