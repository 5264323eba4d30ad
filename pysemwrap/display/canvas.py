"""What all charts share. Colours are Okabe and Ito's, and never the only cue."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pysemwrap.display.terminal import printable

Data = Mapping[str, Any]
WIDTH = 6.5  # inches: the text width of a page
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#8c8c8c"
COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#7f7f7f")
MARKERS = "os^Dv<>P"
_DASHES = ("-", "--", "-.", ":")


class Chart(Figure):
    """A figure that a notebook can show although pyplot has never seen it."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


def short(name: object, most: int = 26) -> str:
    text = printable(str(name))
    return text if len(text) <= most else text[: most - 1] + "…"


def make_panels(count: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Any]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Chart((WIDTH, rows * height + 0.7), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def cell_style(cell: int, count: int, **changes: Any) -> dict[str, Any]:
    return _look(cell, count) | changes


def _look(cell: int, count: int) -> dict[str, Any]:
    """Up to eight cells are told apart; more are a grey crowd around the reference."""
    if count <= len(COLOURS):
        return {"color": COLOURS[cell], "linestyle": _DASHES[cell % 4], "linewidth": 1.4}
    return (
        {"color": BLUE, "linewidth": 1.8, "zorder": 3}
        if cell == 0
        else {"color": GREY, "linewidth": 0.7, "alpha": 0.55}
    )


def add_legend(
    figure: Figure,
    cells: Sequence[str],
    markers: bool = False,
    extra: Sequence[tuple[Line2D, str]] = (),
) -> None:
    few = len(cells) <= len(COLOURS)
    names = (
        [short(cell) for cell in cells]
        if few
        else [f"{short(cells[0])} (reference)", f"the other {len(cells) - 1} groups"]
    )
    handles = [
        Line2D(
            [],
            [],
            **cell_style(
                c,
                len(cells),
                **(
                    {"marker": MARKERS[c * few], "linestyle": "", "markersize": 4.5}
                    if markers
                    else {}
                ),
            ),
        )
        for c in range(len(names))
    ]
    columns = 5 if max(map(len, names)) < 12 else 3
    figure.legend(
        handles + [h for h, _ in extra],
        names + [n for _, n in extra],
        loc="outside lower center",
        ncols=columns,
    )


def label_rows(axis: Any, names: Sequence[str], size: float = 8.5) -> None:
    axis.set_yticks(range(len(names)), [short(name) for name in names], fontsize=size)
    axis.set_ylim(len(names) - 0.4, -0.6)
