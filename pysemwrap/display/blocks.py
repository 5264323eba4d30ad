"""The pieces that every result and report is made of. They hold plain text and numbers only."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import pandas as pd

from pysemwrap.display.numbers import FORMATS, plain

Width = TypeVar("Width", int, float)


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Literal["plain", "key", "warning", "note", "reference"] = "plain"

    @property
    def lead(self) -> str:
        """The word that introduces it, if any."""
        return self.tone.capitalize() if self.tone in ("warning", "note") else ""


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

    def narrowed(self, widths: Sequence[Width], room: float, least: int) -> list[Width]:
        """Take from the widest text column until all fit the room, or none is above `least`."""
        found = list(widths)
        words = [c for c, numeric in enumerate(self.numeric) if not numeric]
        while words and sum(found) > room and found[c := max(words, key=found.__getitem__)] > least:
            found[c] -= 1
        return found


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


def key_paragraph(sentences: Sequence[str]) -> list[Block]:
    return [Paragraph(" ".join(sentences), "key")] if sentences else []
