"""Fit a table's columns to the width of a page."""

from rich.cells import cell_len

from pysemwrap.display.blocks import Table

_PAGE_POINTS = 468  # 6.5 inches
_PADDING = 7  # points between columns
_CHARACTER = 0.53  # of the font size


def _length(text: str) -> float:
    return cell_len(text) + 0.6 * sum(c.isupper() or c in "%<_" for c in text)


def fit_columns(table: Table) -> tuple[float, list[float]]:
    """A font size, and each column's width in points. Only text columns wrap."""
    rows = [list(table.headers), *table.texts]
    lengths = [max(_length(row[c]) for row in rows) + 0.6 for c in range(len(table.headers))]
    room = _PAGE_POINTS - _PADDING * len(lengths)
    lengths = table.narrowed(lengths, room / (9 * _CHARACTER), 20)
    size = min(9.0, int(2 * room / sum(lengths) / _CHARACTER) / 2)
    spare = min(12.0, (room - sum(lengths) * _CHARACTER * size) / len(lengths))
    return size, [length * _CHARACTER * size + spare + _PADDING for length in lengths]
