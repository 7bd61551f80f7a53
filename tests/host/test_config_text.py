import pytest
from hypothesis import given
from hypothesis import strategies as st
from mmengine.config import Config

from mmlt.host.config_text import EscapingConfig, read_settings

pytestmark = pytest.mark.core
PIECES = ['{{', '}}', '$X:', '$HOME:', ' fileDirname ', '_base_.a', "'", '"', '\\', '\n', '#', 'class', 'ﬁ', '猫', 'a']
texts = st.lists(st.sampled_from(PIECES), max_size=6).map(''.join)
values = st.recursive(
    texts | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False),
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner) | st.dictionaries(texts, inner, max_size=3),
)


@given(values)
def test_any_value_comes_back_from_a_dump(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / 'dumped.py'
    EscapingConfig(dict(value=value, other=[value] * 9)).dump(path)
    assert Config.fromfile(path).to_dict() == dict(value=value, other=[value] * 9)


def test_settings_are_read_without_running_them():
    text = "a = dict(b=(1, 'x'), c=dict({'d e': -2.5}), f=exit())"
    assert read_settings(text) == {'a': {'b': [1, 'x'], 'c': {'d e': -2.5}, 'f': 'exit()'}}
