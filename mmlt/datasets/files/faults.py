"""Why a row or a file cannot be used."""

from ...text import printable

MISSING_IMAGE = 'Rows with no image'
NO_LABEL = 'Images with no label'
TWO_LABELS = 'Images with two labels'
BAD_ROW = 'Rows that cannot be read'
UNREADABLE = 'Unreadable files'
_FAULTS_SHOWN = 5


def describe_faults(faults: dict[str, list[str]], most: int = _FAULTS_SHOWN) -> str:
    return '\n'.join(
        '\n  '.join([f'{heading}: {len(items):,}', *map(printable, items[:most]), *['...'] * (len(items) > most)])
        for heading, items in faults.items()
    )
