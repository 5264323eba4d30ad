"""The charts. Colours are Okabe and Ito's, and never the only cue."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from pysemwrap.display.terminal import printable

Data = Mapping[str, Any]

WIDTH = 6.5  # inches: the text width of a page
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#8c8c8c"
_COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#7f7f7f")
_MARKERS = "os^Dv<>P"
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


def _numbers(values: Any) -> Any:
    return np.array(values, float)


def _panels(count: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Any]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Chart((WIDTH, rows * height + 0.7), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def _style(cell: int, count: int, **changes: Any) -> dict[str, Any]:
    return _look(cell, count) | changes


def _look(cell: int, count: int) -> dict[str, Any]:
    """Up to eight cells are told apart; more are a grey crowd around the reference."""
    if count <= len(_COLOURS):
        return {"color": _COLOURS[cell], "linestyle": _DASHES[cell % 4], "linewidth": 1.4}
    return (
        {"color": BLUE, "linewidth": 1.8, "zorder": 3}
        if cell == 0
        else {"color": GREY, "linewidth": 0.7, "alpha": 0.55}
    )


def _legend(
    figure: Figure,
    cells: Sequence[str],
    markers: bool = False,
    extra: Sequence[tuple[Line2D, str]] = (),
) -> None:
    few = len(cells) <= len(_COLOURS)
    names = (
        [short(cell) for cell in cells]
        if few
        else [f"{short(cells[0])} (reference)", f"the other {len(cells) - 1} groups"]
    )
    handles = [
        Line2D(
            [],
            [],
            **_style(
                c,
                len(cells),
                **(
                    {"marker": _MARKERS[c * few], "linestyle": "", "markersize": 4.5}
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


def _label_rows(axis: Any, names: Sequence[str], size: float = 8.5) -> None:
    axis.set_yticks(range(len(names)), [short(name) for name in names], fontsize=size)
    axis.set_ylim(len(names) - 0.4, -0.6)


def intervals(data: Data) -> Figure:
    rows, cells = data["rows"], data["cells"]
    est, low, high = (_numbers(data[name]) for name in ("est", "ci_lower", "ci_upper"))
    figure, (axis,) = _panels(
        1, 1, min(7.4, 0.5 + len(rows) * min(0.12 + 0.075 * len(cells), 0.62))
    )
    equal = np.ptp(est, axis=1) < 1e-9 * (1 + np.abs(est[:, 0]))
    y = np.arange(len(rows))
    for c, offset in enumerate(np.linspace(-1, 1, len(cells)) * min(0.38, 0.07 * len(cells))):
        style = _style(c, len(cells)) | {"linestyle": "-"}
        few = len(cells) <= len(_COLOURS)
        axis.hlines(
            y[~equal] + offset,
            low[~equal, c],
            high[~equal, c],
            **style | {"linewidth": 1.0 if few or c == 0 else 0.4},
        )
        axis.plot(
            est[~equal, c],
            y[~equal] + offset,
            **style
            | {
                "linestyle": "",
                "marker": _MARKERS[c * few],
                "markersize": 3.8 if few or c == 0 else 1.8,
            },
        )
    axis.hlines(y[equal], low[equal, 0], high[equal, 0], color="black", linewidth=1)
    (common,) = axis.plot(est[equal, 0], y[equal], "X", color="black", markersize=4.5)
    for row in y[::2]:
        axis.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", zorder=0, linewidth=0)
    _label_rows(axis, rows, 8.5 if len(rows) <= 40 else 5.5)
    axis.set_xlabel(data["axis"])
    _legend(
        figure,
        cells,
        markers=True,
        extra=[(common, "equal or fixed in all")] if equal.any() else [],
    )
    return figure


def lines(data: Data) -> Figure:
    count = len(data["panels"])
    figure, axes = _panels(
        count, 3 if count <= 9 else 5, 2.3 if count <= 2 else 1.7 if count <= 9 else 1.25
    )
    for axis, panel in zip(axes, data["panels"], strict=True):
        for c, y in enumerate(panel["y"]):
            axis.plot(data["x"], _numbers(y), **_style(c, len(data["cells"])))
        axis.set(
            title=short(panel["item"], 18), xlabel=short(panel["factor"], 18), xticks=[-2, 0, 2]
        )
        axis.locator_params(axis="y", nbins=4)
    figure.supylabel("Expected answer", fontsize=8.5)
    _legend(figure, data["cells"])
    return figure


def means(data: Data) -> Figure:
    panels = data["panels"]
    if len(panels[0]["cells"]) == 1:  # two groups: a row for each factor
        merged = {
            key: [panel[key][0] for panel in panels] for key in ("est", "ci_lower", "ci_upper")
        }
        panels = [
            merged | {"name": panels[0]["cells"][0], "cells": [panel["name"] for panel in panels]}
        ]
    rows = len(panels[0]["cells"])
    figure, axes = _panels(len(panels), 3, min(7.5, 0.5 + rows * (0.28 if rows < 12 else 0.16)))
    for axis, panel in zip(axes, panels, strict=True):
        est = _numbers(panel["est"])
        order = np.argsort(-est, kind="stable") if rows > 6 else np.arange(rows)
        axis.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
        axis.hlines(
            range(rows),
            _numbers(panel["ci_lower"])[order],
            _numbers(panel["ci_upper"])[order],
            color=BLUE,
            linewidth=1.2,
        )
        axis.plot(est[order], range(rows), "o", color=BLUE, markersize=4)
        _label_rows(axis, [panel["cells"][i] for i in order], 8.5 if rows <= 45 else 5)
        axis.set_title(short(panel["name"]))
    figure.supxlabel(short(data["axis"], 70), fontsize=8.5)
    return figure


def scree(data: Data) -> Figure:
    figure, (axis,) = _panels(1, 1, 2.4)
    x = np.arange(len(data["random"])) + 1
    for c, values in enumerate(data["observed"]):
        axis.plot(x, values, marker=".", **_style(c, len(data["cells"])))
    (chance,) = axis.plot(x, data["random"], color="black", linestyle=(0, (1, 2)))
    axis.set(xlabel="Factor", ylabel="Eigenvalue", xticks=x)
    _legend(figure, data["cells"], extra=[(chance, "chance")])
    return figure


def matrix(data: Data) -> Figure:
    names, levels = [short(name, 16) for name in data["groups"]], ["none", *data["levels"]]
    count = len(names) - 1
    colours = colormaps["cividis_r"](np.linspace(0, 1, len(levels)))
    cells = [
        [
            levels.index(level) if level in levels and j <= i else np.nan
            for j, level in enumerate(row[:-1])
        ]
        for i, row in enumerate(data["matrix"][1:])
    ]
    figure, (axis,) = _panels(1, 1, min(5.9, 0.9 + 0.42 * count))
    axis.pcolormesh(
        np.arange(count + 1) - 0.5,
        np.arange(count + 1) - 0.5,
        np.ma.masked_invalid(cells),
        cmap=ListedColormap(colours),
        vmin=-0.5,
        vmax=len(levels) - 0.5,
        edgecolors="white",
        linewidth=0.5,
    )
    size = 8.5 if count <= 20 else 6.5 if count <= 45 else 3.5
    _label_rows(axis, names[1:], size)
    axis.set_xticks(
        range(count),
        names[:-1],
        fontsize=size,
        rotation=90 if count * max(map(len, names)) > 70 else 0,
    )
    axis.spines[:].set_visible(False)
    axis.tick_params(length=0)
    for i, j in zip(*np.tril_indices(count if count <= 8 else 0), strict=True):
        axis.text(
            j,
            i,
            data["matrix"][i + 1][j].replace("_second", " 2"),
            ha="center",
            va="center",
            fontsize=7.5,
            color="white" if cells[i][j] >= len(levels) / 2 else "black",
        )
    figure.legend(
        [Patch(color=colour) for colour in colours],
        levels,
        loc="outside lower center",
        ncols=min(6, len(levels)),
    )
    return figure


def selection(data: Data) -> Figure:
    y = np.arange(len(data["cells"]))
    figure, axes = _panels(
        4, 4, min(7.5, 0.7 + len(y) * (0.3 if len(y) < 12 else 0.16)), sharey=True
    )
    for axis, panel in zip(axes, data["panels"], strict=True):
        axis.hlines(y, panel["strict"], panel["fitted"], color=GREY, linewidth=1)
        handles = axis.plot(
            panel["strict"], y, "o", color=BLUE, markerfacecolor="white", markersize=6
        ) + axis.plot(panel["fitted"], y, "s", color=ORANGE, markersize=3.5)
        axis.set_title(panel["name"])
        axis.margins(x=0.25)
        axis.locator_params(axis="x", nbins=3)
    _label_rows(axes[0], data["cells"])
    figure.legend(
        handles, ["strict invariance", "fitted model"], loc="outside lower center", ncols=2
    )
    return figure


def histogram(data: Data) -> Figure:
    figure, (axis,) = _panels(1, 1, 2.0)
    bars = axis.stairs(data["counts"], data["edges"], fill=True, color=BLUE)
    line = axis.axvline(data["observed"], color=ORANGE, linestyle="--")
    axis.set(xlabel=data["axis"], ylabel="Relabellings")
    figure.legend([bars, line], ["relabelled", "observed"], loc="outside lower center", ncols=2)
    return figure
