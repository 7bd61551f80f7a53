"""What the names of classes, columns, files and folders say."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from ...text import printable

SPLITS = ('train', 'val', 'test')
#: ``eval`` stands for whichever of val and test the data lacks.
_SPLIT_WORDS = {
    **dict.fromkeys(('train', 'training', 'trainval', 'trn'), 'train'),
    **dict.fromkeys(('val', 'valid', 'validation', 'validate', 'dev'), 'val'),
    **dict.fromkeys(('test', 'testing', 'holdout'), 'test'),
    **dict.fromkeys(('eval', 'evaluation'), 'eval'),
}
_FILLER_WORDS = {
    *('image', 'images', 'img', 'imgs', 'photos', 'pictures', 'jpg', 'jpeg', 'png', 'files', 'input', 'seg'),
    *('data', 'dataset', 'set', 'split', 'part', 'all', 'v', 'unknown', 'unlabelled', 'unlabeled'),
}
#: As R, pandas, SQL and Excel write them. "None" is left out, since it is often the class without a defect.
MISSING_LABELS = {'', 'NA', 'N/A', 'n/a', '#N/A', '<NA>', 'NaN', 'nan', 'NULL', 'null', '\\N', '?', '-'}
MISSING_LABELS |= {'#DIV/0!', '#VALUE!', '#REF!', '#NAME?', '#NUM!', '#NULL!'}
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # full-width letters and digits
_EXPONENT = re.compile(r'[+-]?[0-9]\.?[0-9]{0,30}[eE][+-][0-9]{2}')  # as numpy.savetxt writes
_WHOLE_NUMBER = re.compile(r'([+-]?[0-9]{1,30})(?:[.,]0+)?')


def normal_name(name: str) -> str:
    """macOS stores accents apart from their letters."""
    return unicodedata.normalize('NFC', name)


def whole_number(name: str) -> int | None:
    match = _WHOLE_NUMBER.fullmatch(plain_spelling(name))
    return int(match[1]) if match else None


def name_key(name: str) -> str:
    """Equal for two spellings of one name: ``Cat`` and ``cat``, ``1`` and ``1.0``."""
    number = whole_number(name)
    return ' '.join(normal_name(name).translate(_NARROW).lower().split()) if number is None else str(number)


def plain_spelling(name: str) -> str:
    """``1.0`` and ``1e+00`` as ``1``."""
    if not name[-1:].isdigit():
        return name
    digits = name.translate(_NARROW)
    if match := _WHOLE_NUMBER.fullmatch(digits):
        return match[1]
    return str(int(float(digits))) if _EXPONENT.fullmatch(digits) and float(digits).is_integer() else name


def in_order(names: Iterable[str]) -> tuple[str, ...]:
    """Numbers as numbers, then the rest as text."""

    def position(name: str) -> tuple[float, str]:
        return float(name) if re.fullmatch(r'[+-]?[0-9]+(\.[0-9]+)?', name) else float('inf'), name

    return tuple(sorted(names, key=position))


def squashed(name: str) -> str:
    """Without case, spaces and punctuation."""
    return re.sub(r'[\W_]', '', normal_name(name).lower())


def words(name: str) -> list[str]:
    """``ISIC_2019-TrainingInput`` gives isic, training and input."""
    spaced = re.sub(r'(?<=[a-z])(?=[A-Z])', ' ', name.translate(_NARROW)).lower()
    return re.findall(r'[^\W\d_]+', re.sub(r'(?<=[a-z])(?<!data)(set|data|images|labels|list)\b', r' \1', spaced))


def split_named(name: str) -> str | None:
    """The split that is this whole name."""
    return _SPLIT_WORDS.get(name.translate(_NARROW).lower())


def split_mentioned(name: str) -> str | None:
    """The split that is one word of this name. ``train_val`` is for training."""
    found = {_SPLIT_WORDS[word] for word in words(name) if word in _SPLIT_WORDS}
    return 'train' if found == {'train', 'val'} else found.pop() if len(found) == 1 else None


def _own_words(name: str) -> list[str]:
    return [word for word in words(name) if word not in _SPLIT_WORDS and word not in _FILLER_WORDS]


def is_storage(name: str) -> bool:
    """Whether a folder's name, such as ``images`` or ``test_set``, says nothing of what its images show."""
    return bool(words(name)) and not _own_words(name)


def split_folders(names: Collection[str]) -> dict[str, str]:
    """The split of each folder that is named for one. ``xray_train`` needs an ``xray_test`` beside it."""
    mentioned = {name: split for name in names if (split := split_mentioned(name))}
    return {
        name: split
        for name, split in mentioned.items()
        if is_storage(name)
        or any(other != split and _own_words(sibling) == _own_words(name) for sibling, other in mentioned.items())
    }


def some(items: Collection[object], most: int = 5) -> str:
    """The first few, for a message."""
    shown = ', '.join(printable(str(item)[:100]) for item, _ in zip(items, range(most)))
    return shown if len(items) <= most else f'{shown} and {len(items) - most:,} more'
