import re

from support import scores

from mmlt.analysis.model import find_run
from mmlt.commands import compare
from mmlt_cli import main


def test_the_demo_prints_each_runs_real_score(tmp_path, monkeypatch, capsys):
    def shortened(config, flags, options, *data):
        return train(config, flags, [*options, 'train_cfg.max_epochs=2'], *data)

    train = compare.train
    monkeypatch.setattr(compare, 'train', shortened)
    main(['demo', '--work-dir', str(tmp_path)])
    printed = capsys.readouterr().out
    rows = dict(re.findall(r'^(\S+_mnist-lt) +([\d.]+) ', printed, re.MULTILINE))
    assert re.search(r'few +letters +seconds\n\S+( +[\d.]+){6}\n', printed)
    assert tuple(rows) == compare.DEMO and len(set(rows.values())) == 3
    name = compare.DEMO[1]
    assert float(rows[name]) == round(scores(*find_run(tmp_path / name), tmp_path / 'tests')['lt/top1'], 1) > 15
