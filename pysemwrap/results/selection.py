"""The result of `selection`."""

from dataclasses import dataclass

import pandas as pd

from pysemwrap.display.blocks import Block, Figure, paragraphs, table_of
from pysemwrap.display.numbers import percent, plain
from pysemwrap.display.result import Result

_RATES = {
    "selected": "Selected",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "success_ratio": "Success ratio",
}


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Result):
    """A row per factor, model ("fitted" or "strict") and group."""

    rate: float
    table: pd.DataFrame
    warnings: tuple[str, ...]

    title = "Selection accuracy"

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def blocks(self) -> list[Block]:
        columns = {name: (name.capitalize(), "text") for name in ("factor", "group", "model")} | {
            name: (header, "index") for name, header in _RATES.items()
        }
        note = (
            "Strict: the same factor distributions, with every item's parameters averaged over the"
            " groups. Sensitivity is the share of the truly top who are selected, specificity the"
            " share of the rest who are not, and the success ratio the share of the selected who"
            " are truly top."
        )
        return [
            table_of(
                f"Selecting the top {percent(self.rate)} of all groups together by the sum score",
                self.table,
                columns,
                note,
            ),
            *paragraphs(self.warnings, "warning"),
        ]

    def figures(self) -> list[Figure]:
        figures = []
        for factor, rows in self.table.groupby("factor", sort=False):
            fitted, strict = (rows[rows["model"] == model] for model in ("fitted", "strict"))
            panels = [
                {"name": header, "fitted": fitted[name].tolist(), "strict": strict[name].tolist()}
                for name, header in _RATES.items()
            ]
            caption = (
                f"Selection of the top {percent(self.rate)} by the {factor} score, as fitted and"
                " under strict invariance."
            )
            figures.append(
                Figure(
                    "selection",
                    caption,
                    plain({"cells": fitted["group"].astype(str).tolist(), "panels": panels}),
                )
            )
        return figures

    def references(self) -> tuple[str, ...]:
        return ("millsap2004",)
