"""The whole document and every result's numbers as versioned JSON, which can be read back."""

import json
from typing import Any

from pysemwrap.display.blocks import Block, Code, Figure, Heading, Paragraph, Table
from pysemwrap.display.numbers import plain
from pysemwrap.errors import FileError
from pysemwrap.report.document import Document, Output

FORMAT, VERSION = "pysemwrap-report", 1
_BLOCKS = {kind.__name__.lower(): kind for kind in (Heading, Paragraph, Table, Figure, Code)}


def as_dict(document: Document) -> dict[str, object]:
    blocks = [{"block": type(block).__name__.lower(), **vars(block)} for block in document.blocks]
    return plain(
        {
            "format": FORMAT,
            "version": VERSION,
            "title": document.title,
            "results": document.results,
            "blocks": blocks,
        }
    )


def write(document: Document, stem: str) -> Output:
    return Output(json.dumps(as_dict(document), ensure_ascii=False, allow_nan=False) + "\n")


def read(text: str, name: str) -> Document:
    try:
        stored = json.loads(text)
        if stored["format"] != FORMAT:
            raise KeyError("format")
        if stored["version"] > VERSION:
            raise FileError(
                f"{name!r} has format version {stored['version']}, and this pysemwrap reads up to"
                f" {VERSION}. Upgrade it."
            )
        return _document(stored)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise FileError(
            f"{name!r} is not a report as pysemwrap saved it. Use an unedited file written by"
            " report.save('name.json')."
        ) from None


def _document(stored: dict[str, Any]) -> Document:
    """Checked now, so that an edited file does not fail midway through a later save."""
    from pydantic import TypeAdapter  # slow to import, and only reading needs it

    readers: dict[str, TypeAdapter[Block]] = {
        name: TypeAdapter(kind) for name, kind in _BLOCKS.items()
    }
    blocks = [readers[block["block"]].validate_python(block) for block in stored["blocks"]]
    for block in blocks:
        if isinstance(block, Table):
            _ = block.texts  # raises where a cell does not suit its format
    return Document(
        TypeAdapter(str).validate_python(stored["title"]), blocks, dict(stored["results"])
    )
