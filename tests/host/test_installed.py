import pkgutil
import subprocess
import sys

import pytest
from mmengine.utils import dl_utils

from mmlt.host.installed import require_host


def test_an_mmengine_that_this_python_cannot_run_is_refused(monkeypatch):
    monkeypatch.setattr(dl_utils, 'mmcv_full_available', lambda: pkgutil.find_loader('mmcv._ext'))
    monkeypatch.setattr(pkgutil, 'find_loader', None, raising=False)
    require_host()
    monkeypatch.delattr(pkgutil, 'find_loader')
    with pytest.raises(ImportError, match=r'Use Python 3\.13, or'):
        require_host()


def test_importing_the_host_adds_nothing_to_a_commands_output(tmp_path):
    command = [sys.executable, '-m', 'mmlt_cli', 'train', 'quickstart', '--data', 'missing']
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == '' and result.stderr.startswith('mmlt: error: ')
