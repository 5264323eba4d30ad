"""Write a parameter table as complete lavaan syntax, for `lavaan()` with its defaults off."""

import re
from collections import Counter

import numpy as np

from pysemwrap.arrays import Array
from pysemwrap.model.layout import LOADING, Layout
from pysemwrap.model.table import Table

# Words that R or lavaan's parser read as their own, and the columns that the script adds.
_RESERVED = re.compile(
    r"if|else|repeat|while|function|for|next|break|in|TRUE|FALSE|NULL|Inf|NaN|NA|T|F"
    r"|NA_(integer|real|character|complex)_|c|start|label|equal|lower|upper|prior|rv|efa"
    r"|group|block|level|class|weight|cluster|(eq|item|factor)\.[0-9]+|t[0-9]+"
)
_SECTIONS = {
    "loadings": "Loadings",
    "second_loadings": "Loadings",
    "thresholds": "Thresholds",
    "lagged": "Covariances over time",
    "intercepts": "Intercepts and means",
    "second_intercepts": "Intercepts and means",
    "means": "Intercepts and means",
}


def lavaan_names(layout: Layout) -> list[str]:
    """A name for each variable: the user's if lavaan can take it, else a generated one."""
    spec = layout.spec
    usable = [
        n
        for n in layout.variables
        if re.fullmatch(r"[A-Za-z][A-Za-z0-9._]*", n) and not _RESERVED.fullmatch(n)
    ]
    names = [""] * layout.n_variables
    for kind, group in (("item", spec.items), ("factor", spec.factors)):
        for position, name in enumerate(group, 1):
            base = name if name in usable else f"{kind}.{position}"
            for wave, number in enumerate(layout.variables[name], 1):
                names[number] = base if layout.n_waves == 1 else f"{base}.w{wave}"
    return names


def comment_text(text: object) -> str:
    """A user's text, made harmless for a comment inside an R string."""
    return re.sub(r"[^\w .,:()+=<>%&/-]", "?", str(text))


def lavaan_syntax(table: Table) -> str:
    layout, names = table.layout, lavaan_names(table.layout)
    uses = Counter(table.ids[table.ids >= 0].tolist())
    summed = {int(i) for ids, _ in table.sums for i in ids}
    labelled = {i for i, count in uses.items() if count > 1} | summed
    lines = [
        f"# {names[numbers[0]]} is {comment_text(name)}"
        for name, numbers in layout.variables.items()
        if not names[numbers[0]].startswith(name)
    ]
    section = ""
    for index, slot in sorted(
        enumerate(layout.slots),
        key=lambda entry: (entry[1].role == "lagged", layout.kind[entry[0]]),
    ):
        if (title := _SECTIONS.get(slot.role, "Variances and covariances")) != section:
            section = title
            lines.append(f"# {title}")
        row, col, op = names[layout.row[index]], names[layout.col[index]], slot.parameter.op
        lhs, rhs = (
            (col, row)
            if layout.kind[index] == LOADING
            else (row, {"~1": "1", "|": slot.parameter.rhs}.get(op, col))
        )
        lines.append(
            f"{lhs} {op.rstrip('1')}"
            f" {_modifier(table.ids[:, index], table.values[:, index], labelled)}{rhs}"
        )
    if table.sums:
        lines.append("# Effects coding")
    for ids, unit in table.sums:
        terms = " ".join(
            f"{'+' if sign > 0 else '-'} eq.{i + 1}"
            for i, sign in zip(ids, unit.signs, strict=True)
        )
        lines.append(f"{unit.value:g} == {terms.removeprefix('+ ')}")
    return "\n".join(lines) + "\n"


def _modifier(ids: Array, values: Array, labelled: set[int]) -> str:
    if (ids >= 0).all() and labelled.isdisjoint(ids):
        return ""
    # A row is fixed in some groups only where no label is needed, so the two never mix.
    if (ids < 0).any():
        words = [
            "NA" if i >= 0 else np.format_float_positional(v, trim="-")
            for i, v in zip(ids, values, strict=True)
        ]
    else:
        words = [f"eq.{i + 1}" for i in ids]
    return f"{words[0]}*" if len(ids) == 1 else f"c({', '.join(words)})*"
