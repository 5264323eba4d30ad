"""The pieces that every result and report is made of. They hold plain text and numbers only."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from pysemwrap.display.numbers import FORMATS, plain


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Literal["plain", "key", "warning", "note", "reference"] = "plain"


@dataclass(frozen=True)
class Table:
    """`formats` names one of `numbers.FORMATS` for each column; `rows` keep full precision."""

    title: str
    headers: Sequence[str]
    formats: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""

    @property
    def texts(self) -> list[list[str]]:
        return [
            [FORMATS[name](cell) for name, cell in zip(self.formats, row, strict=True)]
            for row in self.rows
        ]

    @property
    def numeric(self) -> list[bool]:
        return [name != "text" for name in self.formats]


@dataclass(frozen=True)
class Figure:
    """`kind` names a drawing in `figures`, which needs nothing but `data`."""

    kind: str
    caption: str
    data: Mapping[str, Any]


@dataclass(frozen=True)
class Code:
    title: str
    text: str


Block = Heading | Paragraph | Table | Figure | Code


def table_of(
    title: str, frame: pd.DataFrame, columns: Mapping[str, tuple[str, str]], note: str = ""
) -> Table:
    """`columns` maps a frame's column to its header and format; "a b" makes an interval of two.

    Columns that the frame lacks are left out.
    """
    shown = {key: style for key, style in columns.items() if set(key.split()) <= set(frame.columns)}
    cells = [plain(frame[key.split() if " " in key else key].to_numpy().tolist()) for key in shown]
    return Table(
        title,
        [h for h, _ in shown.values()],
        [f for _, f in shown.values()],
        [list(r) for r in zip(*cells, strict=True)],
        note,
    )


def paragraphs(
    texts: Sequence[str], tone: Literal["plain", "key", "warning", "note"]
) -> list[Block]:
    return [Paragraph(text, tone) for text in dict.fromkeys(texts)]
