"""Blocks as HTML fragments, for notebooks and for the report."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape

from pysemwrap.display.blocks import Block, Code, Figure, Heading, Paragraph, Table


def block_html(block: Block, label: str = "", anchor: str = "") -> str:
    """`label` numbers a table or figure, as in "Table 2"."""
    numbered = f"<b>{label}.</b> " if label else ""
    match block:
        case Heading():
            return (
                f'<h2 id="{anchor}">{escape(block.text)}</h2>'
                if anchor
                else f"<h4>{escape(block.text)}</h4>"
            )
        case Paragraph():
            lead = {"warning": "<b>Warning.</b> ", "note": "<i>Note.</i> "}.get(block.tone, "")
            return f'<p class="{escape(block.tone)}">{lead}{escape(block.text)}</p>'
        case Table():
            body = "\n".join(_row("td", row, block) for row in block.texts)
            note = f'<p class="note">{escape(block.note)}</p>' if block.note else ""
            return (
                f'<p class="caption">{numbered}<i>{escape(block.title)}</i></p><div class="scroll"'
                ' tabindex="0"><table>'
                f"<thead>{_row('th', block.headers, block)}</thead>"
                f"<tbody>{body}</tbody></table></div>{note}"
            )
        case Figure():
            from pysemwrap.display.figures import image

            source = "data:image/svg+xml;base64," + b64encode(image(block, "svg")).decode()
            return (
                f'<figure><img src="{source}" alt="{escape(block.caption)}">'
                f"<figcaption>{numbered}{escape(block.caption)}</figcaption></figure>"
            )
        case Code():
            title, text = escape(block.title), escape(block.text)
            return f"<details><summary>{title}</summary><pre>{text}</pre></details>"


def _row(tag: str, cells: Sequence[str], table: Table) -> str:
    sides = ["right" if numeric else "left" for numeric in table.numeric]
    return (
        "<tr>"
        + "".join(
            f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        + "</tr>"
    )
