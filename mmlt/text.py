"""Users' text in terminals and spreadsheets."""

from collections.abc import Sequence

from rich.cells import cell_len


def printable(text: str) -> str:
    """Control characters are spelled out, so that a name cannot steer the terminal."""
    return ''.join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{text}" if text.lstrip().startswith(('=', '+', '-', '@')) or text.startswith(('\t', '\r')) else text


def table(rows: Sequence[Sequence[object]]) -> str:
    """Aligned columns: text to the left, numbers to the right, and a dash for None."""
    cells = [
        ['-' if v is None else f'{v:.1f}' if isinstance(v, float) else printable(str(v)) for v in row] for row in rows
    ]
    widths = [max(map(cell_len, column)) for column in zip(*cells)]
    is_text = [all(isinstance(value, str) for value in column) for column in zip(*rows)]

    def padded(cell: str, width: int, left: bool) -> str:
        space = ' ' * (width - cell_len(cell))
        return cell + space if left else space + cell

    return '\n'.join('  '.join(map(padded, row, widths, is_text)).rstrip() for row in cells)
