"""A workbook with a sheet per section. Numbers keep full precision; text is never a formula."""

import io
import re
from typing import Any

import xlsxwriter

from pysemwrap.display.blocks import Code, Figure, Heading, Paragraph, Table
from pysemwrap.display.figures import image
from pysemwrap.report.document import Document, Output

_NUMBER_FORMATS = {
    "count": "#,##0",
    "number": "0.00",
    "estimate": "0.000",
    "index": ".000",
    "change": "+.000;-.000;.000",
    "p": '[<0.001]"<.001";.000',
    "percent": "0.0%",
}
_COLUMNS = 10  # that a paragraph spans


class _Book:
    def __init__(self, buffer: io.BytesIO) -> None:
        self.book = xlsxwriter.Workbook(buffer, {"in_memory": True})
        self.numbers = {
            name: self.book.add_format({"num_format": code})
            for name, code in _NUMBER_FORMATS.items()
        }
        self.bold = self.book.add_format({"bold": True})
        self.right = self.book.add_format({"align": "right"})
        self.wrapped = self.book.add_format({"text_wrap": True, "valign": "top"})
        self.headers = [
            self.book.add_format({"bold": True, "top": 1, "bottom": 1, "align": side})
            for side in ("left", "right")
        ]
        self.sheet: Any = None
        self.row = 0

    def section(self, title: str) -> None:
        name = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", " ", f"{len(self.book.worksheets()) + 1} {title}")[
            :31
        ]
        self.sheet, self.row = self.book.add_worksheet(name), 0
        self.sheet.set_column(0, 0, 30)
        self.sheet.set_column(1, 30, 16)
        self.line(title, self.bold)

    def line(self, text: str, style: Any = None) -> None:
        self.sheet.write_string(self.row, 0, text, style)
        self.row += 1

    def paragraph(self, text: str) -> None:
        self.sheet.merge_range(self.row, 0, self.row, _COLUMNS - 1, "", self.wrapped)
        self.sheet.set_row(self.row, 15 * (1 + len(text) // 165))
        self.line(text, self.wrapped)

    def table(self, table: Table, label: str) -> None:
        self.row += 1
        self.line(f"{label}. {table.title}", self.bold)
        for column, header in enumerate(table.headers):
            self.sheet.write_string(self.row, column, header, self.headers[table.numeric[column]])
        for values, texts in zip(table.rows, table.texts, strict=True):
            self.row += 1
            for column, (value, text, name) in enumerate(
                zip(values, texts, table.formats, strict=True)
            ):
                if name in self.numbers and isinstance(value, int | float):
                    self.sheet.write_number(self.row, column, value, self.numbers[name])
                elif text:
                    self.sheet.write_string(
                        self.row, column, text, self.right if name in self.numbers else None
                    )
        self.row += 1
        if table.note:
            self.paragraph(table.note)

    def figure(self, figure: Figure, label: str) -> None:
        self.row += 1
        self.paragraph(f"{label}. {figure.caption}")
        png = image(figure, "png")
        self.sheet.insert_image(
            self.row,
            0,
            "figure.png",
            {"image_data": io.BytesIO(png), "description": figure.caption},
        )
        self.row += 2 + int.from_bytes(png[20:24]) * 96 // 170 // 20  # its height in rows


def write(document: Document, stem: str) -> Output:
    buffer = io.BytesIO()
    book = _Book(buffer)
    if not document.blocks or not isinstance(document.blocks[0], Heading):
        book.section(document.title)
    for block, label in document.numbered():
        match block:
            case Heading():
                book.section(block.text)
            case Paragraph():
                book.paragraph(f"{block.lead}. {block.text}" if block.lead else block.text)
            case Table():
                book.table(block, label)
            case Figure():
                book.figure(block, label)
            case Code():
                book.line(block.title, book.bold)
                for line in block.text.splitlines():
                    book.line(line)
    book.book.close()
    return Output(buffer.getvalue())
