"""The result of `calibration`."""

from dataclasses import dataclass

import pandas as pd

from pysemwrap.display.blocks import Block, table_of
from pysemwrap.display.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Result):
    item: str
    factor: str
    score: float
    table: pd.DataFrame
    common_scale: bool

    title = "Calibration"

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def blocks(self) -> list[Block]:
        columns = {
            "group": ("Group", "text"),
            "intercept": ("Intercept", "estimate"),
            "loading": ("Loading", "estimate"),
            "factor_score": ("Factor score", "estimate"),
        }
        note = "Factor score = (answer - intercept) / loading, ignoring the residual." + (
            ""
            if self.common_scale
            else (
                " This model gives each group's factor its own origin, so the scores are relative"
                " to each group."
            )
        )
        return [
            table_of(
                f"What {self.item} = {self.score:g} implies about {self.factor}",
                self.table,
                columns,
                note,
            )
        ]
