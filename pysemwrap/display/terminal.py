"""Blocks as plain text, at most 100 columns wide."""

import re
import textwrap
from collections.abc import Iterable

from rich.cells import cell_len, chop_cells

from pysemwrap.display.blocks import Block, Code, Heading, Paragraph, Table

WIDTH = 100
_MOST_ROWS = 120


def as_text(blocks: Iterable[Block]) -> str:
    parts: list[str] = []
    previous = None
    for block in blocks:
        match block:
            case Heading():
                lines = _wrap(block.text)
                lines.append("=" * max(map(cell_len, lines)))
            case Paragraph():
                lines = _wrap(f"{block.lead}: {block.text}" if block.lead else block.text)
            case Table():
                lines = _table(block)
            case Code():
                lines = [block.title, block.text]
            case _:
                continue
        runs_on = isinstance(block, Paragraph) and (
            isinstance(previous, Heading) or getattr(previous, "tone", "") == block.tone
        )
        parts += [*([] if runs_on or not parts else [""]), *lines]
        previous = block
    return "\n".join(parts)


def printable(text: str) -> str:
    """Control characters in users' names would steer a terminal, and XML cannot hold them."""
    return re.sub("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]", " ", text)


def _wrap(text: str, width: int = WIDTH) -> list[str]:
    lines = textwrap.wrap(printable(text), width, break_on_hyphens=False)
    return [part for line in lines for part in chop_cells(line, width)] or [""]


def _table(table: Table) -> list[str]:
    rows = [
        [printable(cell) for cell in row]
        for row in [list(table.headers), *table.texts[:_MOST_ROWS]]
    ]
    widths = [max(cell_len(row[c]) for row in rows) for c in range(len(table.headers))]
    widths = table.narrowed(widths, WIDTH + 2 - 2 * len(widths), 18)
    lines = _wrap(table.title)
    for columns in _panels(widths):
        rule = "-" * (sum(widths[c] + 2 for c in columns) - 2)
        for number, row in enumerate(rows):
            cells = [
                [row[c]] if cell_len(row[c]) <= widths[c] else _wrap(row[c], widths[c])
                for c in columns
            ]
            for depth in range(max(map(len, cells))):
                texts = [cell[depth] if depth < len(cell) else "" for cell in cells]
                pads = [
                    " " * (widths[c] - cell_len(text))
                    for c, text in zip(columns, texts, strict=True)
                ]
                lines.append(
                    "  ".join(
                        pad + text if table.numeric[c] else text + pad
                        for c, text, pad in zip(columns, texts, pads, strict=True)
                    ).rstrip()
                )
            if number == 0:
                lines.append(rule)
    if len(table.rows) > _MOST_ROWS:
        lines.append(f"... and {len(table.rows) - _MOST_ROWS:,} more rows, which to_frame() has.")
    return lines + (_wrap(table.note) if table.note else [])


def _panels(widths: list[int]) -> list[list[int]]:
    """Columns that do not fit go on below, with the first column repeated."""
    panels = [[0]]
    for column in range(1, len(widths)):
        if len(panels[-1]) > 1 and sum(widths[c] + 2 for c in panels[-1]) + widths[column] > WIDTH:
            panels.append([0])
        panels[-1].append(column)
    return panels
