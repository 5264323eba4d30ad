"""The path diagram: items down the page, with their factors beside them."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse, FancyArrowPatch, Rectangle

from pysemwrap.display.charts import BLUE, GREY, ORANGE, WIDTH, Chart, Data, short
from pysemwrap.display.numbers import number

_ITEM_X, _ITEM_WIDTH, _FACTOR_WIDTH = 3.75, 1.25, 1.0  # inches
_MOST_LABELLED_ARCS = 10


def path_diagram(data: Data) -> Figure:
    items, factors = data["items"], data["factors"]
    step = min(0.36, 8.0 / len(items))
    size = min(8.0, 40 * step)
    figure = Chart((WIDTH, step * len(items) + 0.3))
    axis = figure.add_axes(
        (0, 0, 1, 1), xlim=(0, WIDTH), ylim=(step * (len(items) - 0.5) + 0.15, -step / 2 - 0.15)
    )
    axis.axis("off")
    place = _places(data, step)

    def label(x: float, y: float, text: str, colour: str = "black", **more: Any) -> None:
        axis.text(
            x,
            y,
            text,
            va="center",
            ha=more.pop("ha", "center"),
            fontsize=more.pop("fontsize", size),
            color=colour,
            **more,
        )

    def value(x: float, y: float, estimate: float | None, colour: str = "black") -> None:
        label(
            x,
            y,
            number(estimate).replace("0.", ".", 1),
            colour,
            fontsize=size - 1,
            bbox={"color": "white", "pad": 0.3},
        )

    for name, (x, y) in place.items():
        notes = ", ".join(data["freed"][name])
        edge: dict[str, Any] = {
            "edgecolor": ORANGE if notes else "black",
            "linewidth": 1.3 if notes else 0.7,
            "zorder": 2,
        }
        if name in factors:
            axis.add_patch(Ellipse((x, y), _FACTOR_WIDTH, 0.42, facecolor="#e3eff8", **edge))
        else:
            axis.add_patch(
                Rectangle(
                    (x - _ITEM_WIDTH / 2, y - 0.38 * step),
                    _ITEM_WIDTH,
                    0.76 * step,
                    facecolor="white",
                    **edge,
                )
            )
        label(x, y, short(name, 13 if name in factors else 18))
        if notes and name in factors:
            label(x, y + 0.3, f"{notes} free", ORANGE, fontsize=size - 1)
        elif notes:
            label(
                x + _ITEM_WIDTH / 2 + 0.06,
                y,
                f"{notes} free",
                ORANGE,
                ha="left",
                fontsize=size - 1,
                bbox={"color": "white", "pad": 0.3},
                zorder=4,
            )

    for factor, indicator, estimate, freed in data["loadings"]:
        (x0, y0), (x1, y1) = place[factor], place[indicator]
        way = np.sign(x1 - x0)
        x0 = x0 + way * _FACTOR_WIDTH / 2
        x1 = x1 - way * (_FACTOR_WIDTH if indicator in factors else _ITEM_WIDTH) / 2
        axis.add_patch(
            FancyArrowPatch(
                (x0, y0),
                (x1, y1),
                arrowstyle="-|>",
                mutation_scale=7,
                shrinkA=0,
                shrinkB=0,
                linewidth=0.8,
                color=ORANGE if freed else BLUE,
                linestyle="--" if freed else "-",
            )
        )
        value(x0 + 0.68 * (x1 - x0), y0 + 0.68 * (y1 - y0), estimate, ORANGE if freed else "black")

    for a, b, estimate in data["covariances"]:
        (x, top), (_, bottom) = sorted((place[a], place[b]), key=lambda point: point[1])
        x += -_FACTOR_WIDTH / 2 if a in factors else _ITEM_WIDTH / 2
        bulge = (0.12 + 0.85 * (bottom - top) / (step * len(items))) * (-1 if a in factors else 1)
        axis.add_patch(
            FancyArrowPatch(
                (x, top),
                (x, bottom),
                arrowstyle="<|-|>",
                mutation_scale=6,
                linewidth=0.6,
                color=GREY,
                connectionstyle=f"arc3,rad={-2 * bulge / max(bottom - top, 0.1)}",
            )
        )
        if len(data["covariances"]) <= _MOST_LABELLED_ARCS:
            value(x + bulge, (top + bottom) / 2, estimate)
    return figure


def _places(data: Data, step: float) -> dict[str, tuple[float, float]]:
    """Each factor sits at the middle of its indicators; a general factor takes the other side."""
    indicators = {
        f: {i for factor, i, *_ in data["loadings"] if factor == f} for f in data["factors"]
    }
    general = [
        f for f, own in indicators.items() if any(other < own for other in indicators.values())
    ]
    higher = [f for f, own in indicators.items() if own & set(indicators)]
    shift = 0.3 if higher else -0.45 if general else 0.0
    place = {item: (_ITEM_X + shift, row * step) for row, item in enumerate(data["items"])}
    for factor in sorted(indicators, key=higher.__contains__):
        x = (
            0.6
            if factor in higher
            else 5.85
            if factor in general
            else _ITEM_X + shift - (1.85 if higher else 2.15)
        )
        y = float(np.mean([place[i][1] for i in indicators[factor]]))
        while any(x == other_x and abs(y - other_y) < 0.45 for other_x, other_y in place.values()):
            y += 0.15
        place[factor] = x, y
    return place
