"""JSON and JSON Lines as rows of cells."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from ...errors import UsageError
from .tables import Record, open_text


def read_json(path: Path) -> tuple[list[str], list[Record]]:
    """Column titles and rows. Rows are numbered by line in JSON Lines, and by position otherwise."""
    with open_text(path) as file:
        if path.suffix.lower() == '.json':
            items = list(enumerate(_items(_parse(file.read(), path, 1)), 1))
        else:
            items = [(line, _fields(_parse(text, path, line))) for line, text in enumerate(file, 1) if text.strip()]
    titles = list(dict.fromkeys(title for _, item in items for title in item))
    return titles, [(number, [_cell(item.get(title)) for title in titles]) for number, item in items]


def _parse(text: str, path: Path, line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, 'lineno', 1) - 1 if path.suffix.lower() == '.json' else 0
        raise UsageError(
            f'{path}, line {line}: this is not JSON ({getattr(error, "msg", error)}). '
            f'Correct it, or leave the file out with --exclude {path.name}'
        ) from error


def _items(document: Any) -> list[dict]:
    """COCO's three lists; a list of rows; lists of rows under a class or split; or a label for each file."""
    if isinstance(document, list):
        return list(map(_fields, document))
    if not isinstance(document, dict):
        return []
    if isinstance(document.get('images'), list) and ('annotations' in document or 'categories' in document):
        return _coco(document)
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if lists and not any('.' in key for key in lists):
        return [{**_fields(item), 'key': key} for key, items in lists.items() for item in items]
    return [{'key': key, **_fields(value)} for key, value in document.items()]


def _fields(item: Any) -> dict:
    if isinstance(item, dict):
        return item
    return {str(position): value for position, value in enumerate(item if isinstance(item, list) else [item], 1)}


def _coco(document: dict) -> list[dict]:
    """A row for each class of each image."""
    images, notes, categories = (
        list(map(_fields, part)) if isinstance(part, list) else []
        for part in map(document.get, ('images', 'annotations', 'categories'))
    )
    names = {_cell(category.get('id')): _cell(category.get('name', category.get('id'))) for category in categories}
    classes: dict[str, dict] = defaultdict(dict)
    for note in notes:
        category = _cell(note.get('category_id'))
        classes[_cell(note.get('image_id'))][names.get(category, '') if names else category] = None
    # A category's other fields, such as iNaturalist's family, are there for --label.
    details = {names[_cell(category.get('id'))]: category for category in categories}
    return [
        {**details.get(name, {}), **image, 'id': None, 'name': None, 'class': None, 'category': name}
        for image in images
        for name in classes.get(_cell(image.get('id'))) or ['']
    ]


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ', '.join(map(_cell, value))
    return '' if value is None or isinstance(value, dict) else str(value).strip()
