"""GitHub-flavoured Markdown, with the figures as PNG files beside it."""

import re
from collections.abc import Sequence

from pysemwrap.display.blocks import Code, Figure, Heading, Paragraph, Table
from pysemwrap.display.figures import image
from pysemwrap.display.terminal import printable
from pysemwrap.report.document import Document, Output, figure_file


def _escape(text: str) -> str:
    escaped = re.sub(r"([\\`*_\[\]|~$#&<>])", r"\\\1", printable(text))
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", re.sub(r"^([-+=] )", r"\\\1", escaped))


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(map(_escape, cells)) + " |"


def write(document: Document, stem: str) -> Output:
    parts, figures = [f"# {_escape(document.title)}"], {}
    for block, label in document.numbered():
        match block:
            case Heading():
                parts.append(f"## {_escape(block.text)}")
            case Paragraph():
                parts.append(
                    {"key": "> ", "warning": "> **Warning.** ", "note": "*Note.* "}.get(
                        block.tone, ""
                    )
                    + _escape(block.text)
                )
            case Table():
                rule = (
                    "|" + "|".join("--:" if numeric else ":--" for numeric in block.numeric) + "|"
                )
                parts += [
                    f"**{label}.** *{_escape(block.title)}*",
                    "\n".join([_row(block.headers), rule, *map(_row, block.texts)]),
                ]
                if block.note:
                    parts.append(_escape(block.note))
            case Figure():
                name = figure_file(stem, label, "png")
                figures[name] = image(block, "png")
                parts += [f"![{label}]({name})", f"**{label}.** {_escape(block.caption)}"]
            case Code():
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
                parts += [
                    f"**{_escape(block.title)}**",
                    f"{fence}r\n{block.text.rstrip()}\n{fence}",
                ]
    return Output("\n\n".join(parts) + "\n", figures)
