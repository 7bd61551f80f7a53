"""A pytest plugin that keeps the tests that are skipped without a GPU."""

from typing import Any


def pytest_collection_modifyitems(items: list[Any]) -> None:
    items[:] = [
        item
        for item in items
        if any(mark.kwargs.get('reason') == 'needs a GPU' for mark in item.iter_markers('skipif'))
    ]
